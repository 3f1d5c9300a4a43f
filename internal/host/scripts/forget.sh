# The last step of a removal. Argument: containerd's folder if Joiner installed it, or else nothing.
if [ $# -gt 0 ]; then
  rm -rf --one-file-system "${1:?}"/io.containerd.* "$1/tmpmounts"
  rmdir "$1" 2>/dev/null || true
elif systemctl is-active --quiet containerd; then
  systemctl restart containerd
fi
systemctl reset-failed kubelet kube-proxy joiner-lb joiner-prepare 2>/dev/null || true
rm -rf /etc/joiner /var/lib/joiner/pki
# The record goes before the backups: a removal that ran again without them would delete the restored files.
rm -f /var/lib/joiner/state.json
rm -rf /var/lib/joiner
