if vim.g.loaded_offlens then
  return
end
vim.g.loaded_offlens = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("offlens needs Neovim 0.11 or later.", vim.log.levels.ERROR)
  return
end

-- Neovim takes every .cl file for Lisp.
vim.filetype.add({
  pattern = {
    [".*%.cl"] = function(_, buffer)
      local text = table.concat(vim.api.nvim_buf_get_lines(buffer, 0, 500, false), "\n")
      return text:find("kernel%s[^;{]-void") and "opencl" or nil
    end,
  },
})

vim.lsp.enable("offlens")

vim.api.nvim_create_user_command("Offlens", function(call)
  require("offlens.commands").run(call.fargs)
end, {
  nargs = "*",
  desc = "Would these loops be faster on a GPU?",
  complete = function(lead, line, cursor)
    return require("offlens.commands").complete(lead, line:sub(1, cursor))
  end,
})
