# Prints the SHA-256, mode and path of each argument that is a file.
for file; do
  if [ -f "$file" ]; then
    echo "$(sha256sum <"$file" | cut -d' ' -f1) $(stat -L -c %a "$file") $file"
  fi
done
