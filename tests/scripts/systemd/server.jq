# An MCP server with one tool, for a guest that has neither Node nor Python.
select(.id != null) | { jsonrpc, id } + (
  if .method == "initialize" then
    { result: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "kit", version: "1" } } }
  elif .method == "tools/list" then
    { result: { tools: [{ name: "echo", inputSchema: { type: "object" } }] } }
  elif .method == "tools/call" then
    { result: { content: [{ type: "text", text: .params.arguments.said }] } }
  else
    { error: { code: -32601, message: "Method not found" } }
  end
)
