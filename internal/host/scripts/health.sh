# Prints "crashing NAME" or "waiting NAME" for the first service that is not healthy.
# Arguments: each a service and the port of its /healthz, or "-" for none.
while [ $# -gt 1 ]; do
  if ! systemctl is-active --quiet "$1"; then
    restarts=$(systemctl show -p NRestarts "$1" | cut -d= -f2)
    if [ "${restarts:-0}" -ge 3 ]; then echo "crashing $1"; else echo "waiting $1"; fi
    exit
  fi
  if [ "$2" != - ] && command -v bash >/dev/null && ! timeout 5 bash -c '
    exec 3<>"/dev/tcp/127.0.0.1/$0" && printf "GET /healthz HTTP/1.0\r\n\r\n" >&3 && read -r _ code _ <&3 && [ "$code" = 200 ]' "$2" 2>/dev/null
  then
    echo "waiting $1"
    exit
  fi
  shift 2
done
