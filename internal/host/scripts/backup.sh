# Keeps a copy of each argument, before Joiner first writes there.
mkdir -p /var/lib/joiner
chmod 700 /var/lib/joiner
for file; do
  copy=/var/lib/joiner/backup$file
  rm -f "$copy"
  if [ -e "$file" ] || [ -L "$file" ]; then
    mkdir -p "${copy%/*}"
    cp -a "$file" "$copy"
  fi
done
