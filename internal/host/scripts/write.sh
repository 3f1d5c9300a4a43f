# Writes stdin to a file in one step. Arguments: path, mode, SHA-256.
mkdir -p "${1%/*}"
new="${1%/*}/.${1##*/}.joiner"
trap 'rm -f "$new"' EXIT
(umask 077; cat >"$new")
if [ "$(sha256sum <"$new" | cut -d' ' -f1)" != "$3" ]; then
  echo "what arrived does not match its checksum" >&2
  exit 1
fi
chmod "$2" "$new"
sync "$new"
mv -fT "$new" "$1"
