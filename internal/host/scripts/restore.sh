# Puts back what stood at each argument before Joiner wrote there. The copies stay, so this can be repeated.
for file; do
  case $file in
    /etc/systemd/system/*.service)
      if [ -f "$file" ]; then systemctl disable --quiet --now "${file##*/}"; fi ;;
  esac
  rm -f "$file"
  copy=/var/lib/joiner/backup$file
  if [ -e "$copy" ] || [ -L "$copy" ]; then cp -a "$copy" "$file"; fi
  case $file in
    /etc/containerd/certs.d/* | /etc/systemd/system/*.d/*) rmdir "${file%/*}" 2>/dev/null || true ;;
    /opt/joiner/*) rmdir "${file%/*}" /opt/joiner 2>/dev/null || true ;;
  esac
done
systemctl daemon-reload
