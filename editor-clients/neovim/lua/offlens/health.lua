local M = {}

local function check_server()
  local command = vim.lsp.config.offlens.cmd
  if type(command) ~= "table" then
    return vim.health.info("The server is started by a function of yours.")
  elseif vim.fn.executable(command[1]) == 0 then
    return vim.health.error(command[1] .. " was not found.", {
      "Run `pip install .` in a clone of offlens, and put offlens-lsp on your PATH.",
      'Or name it: vim.lsp.config("offlens", { cmd = { "/path/to/offlens-lsp" } })',
    })
  end
  local done = vim.system(vim.list_extend(vim.deepcopy(command), { "--version" }), { text = true }):wait()
  if done.code == 0 then
    vim.health.ok(vim.trim(done.stdout) .. " at " .. vim.fn.exepath(command[1]))
  else
    vim.health.error(command[1] .. " does not start: " .. done.stderr, "Install offlens again.")
  end
end

function M.check()
  vim.health.start("Server")
  check_server()
  vim.health.start("Projects")
  local clients = vim.lsp.get_clients({ name = "offlens" })
  if #clients == 0 then
    vim.health.info("None is open. The server starts with a C or C++ file.")
  end
  for _, client in ipairs(clients) do
    local status = require("offlens").statuses[client.id] or {}
    if status.problem then
      vim.health.warn(("%s: %s"):format(client.root_dir, status.problem))
    else
      vim.health.ok(("%s: %s"):format(client.root_dir, status.summary or "no results yet; run :Offlens analyze"))
    end
  end
end

return M
