if vim.g.loaded_offlens then
  return
end
vim.g.loaded_offlens = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("offlens needs Neovim 0.11 or later.", vim.log.levels.ERROR)
  return
end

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
