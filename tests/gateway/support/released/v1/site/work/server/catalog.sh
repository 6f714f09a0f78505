# An MCP server with one tool. In shell, so that its command is the same on every machine.
while IFS= read -r line; do
    id=$(printf '%s\n' "$line" | sed -nE 's/.*"id":([0-9]+|"[^"]*").*/\1/p')
    [ -n "$id" ] || continue
    case $line in
    *'"method":"initialize"'*)
        answer='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"catalog","version":"1"}}' ;;
    *'"method":"tools/list"'*)
        answer='"result":{"tools":[{"name":"find","description":"Find an item.","inputSchema":{"type":"object","properties":{"item":{"type":"string"}}},"annotations":{"readOnlyHint":true}}]}' ;;
    *'"method":"tools/call"'*)
        answer='"result":{"content":[{"type":"text","text":"found in '$CATALOG'"}]}' ;;
    *)
        answer='"error":{"code":-32601,"message":"Method not found"}' ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$answer"
done
