vim.lsp.config("offlens", {
  cmd = { "offlens-lsp" },
  filetypes = { "c", "cpp" },
  root_markers = { "offlens.toml", ".offlens", ".git" },
  on_attach = function(client, buffer)
    vim.lsp.codelens.enable(true, { bufnr = buffer })
    vim.api.nvim_buf_create_user_command(buffer, "OfflensAnalyze", function()
      client:exec_cmd({ title = "Analyze", command = "offlens.analyze" })
    end, {})
  end,
})
vim.lsp.enable("offlens")
