#!/bin/bash
# host.sh boot N: runs a bare Debian host (systemd as PID 1, sshd) at 10.77.0.(10+N), until this process is killed.
# host.sh clean N: removes the cgroups of a host that has ended. Its disk stays, so another boot is a reboot.
#
# The host has its own mount, PID, UTS, IPC, network and cgroup namespaces, and no default route.
# It shares this machine's kernel: keep its sysctls and devices confined, and never run a privileged pod on it.
set -euo pipefail
N=${2:?host number}; [[ $N =~ ^[0-9]+$ ]] || exit 2
NET=10.77.0; D=${BED:?folder for the hosts}/host$N; R=$D/root
await() { for _ in $(seq 600); do if "$@" >/dev/null 2>&1; then return; fi; sleep 0.1; done; echo "timed out: $*" >&2; return 1; }

make_disk() {
  local U=$D/upper unit
  mkdir -p "$U"/{etc/ssh/sshd_config.d,etc/systemd/system,root/.ssh} "$D/work" "$R"
  cp -a "$ROOTFS/var" "$D/var"
  echo "host$N" >"$U/etc/hostname"
  printf '127.0.0.1 localhost\n%s host%s\n' "$NET.$((10+N))" "$N" >"$U/etc/hosts"
  : >"$U/etc/resolv.conf"
  tr -d - </proc/sys/kernel/random/uuid >"$U/etc/machine-id"
  cp "$BED/key.pub" "$U/root/.ssh/authorized_keys"
  printf 'Port 22\nPort 2222\n' >"$U/etc/ssh/sshd_config.d/ports.conf"
  ssh-keygen -q -t ed25519 -N '' -f "$U/etc/ssh/ssh_host_ed25519_key"
  echo "$NET.$((10+N)),[$NET.$((10+N))]:2222 $(cat "$U/etc/ssh/ssh_host_ed25519_key.pub")" >>"$BED/known_hosts"
  for unit in console-getty.service getty-static.service systemd-binfmt.service systemd-pstore.service proc-sys-fs-binfmt_misc.automount \
    sys-kernel-{debug,tracing,config}.mount sys-fs-fuse-connections.mount dev-hugepages.mount systemd-journald-audit.socket timers.target; do
    ln -s /dev/null "$U/etc/systemd/system/$unit"
  done
}

# One cgroup in each hierarchy, below the caller's own, so that the caller's limits still hold.
make_cgroups() {
  local c p parent g rule tag
  : >"$D/cgroups"; tag=bed-$(echo "$BED" | cksum | cut -d' ' -f1)-$N
  while IFS=: read -r _ c p; do
    c=${c#name=}; parent=/sys/fs/cgroup/${c:-unified}${p%/}; g=$parent/$tag
    mkdir "$g"; echo "$g" >>"$D/cgroups"
    case $c in
      cpuset) cat "$parent/cpuset.cpus" >"$g/cpuset.cpus"; cat "$parent/cpuset.mems" >"$g/cpuset.mems" ;;
      memory) echo 4G >"$g/memory.limit_in_bytes" ;;
      pids) echo 4096 >"$g/pids.max" ;;
      devices) # No disks, and no real console.
        echo a >"$g/devices.deny"
        for rule in 'c *:* m' 'b *:* m' 'c 1:3 rwm' 'c 1:5 rwm' 'c 1:7 rwm' 'c 1:8 rwm' 'c 1:9 rwm' 'c 5:0 rwm' 'c 5:2 rwm' 'c 136:* rwm' 'c 10:200 rwm'; do
          echo "$rule" >"$g/devices.allow"
        done ;;
    esac
  done </proc/self/cgroup
}

read_only() { mount --bind "$1" "$1"; mount -o remount,bind,ro "$1"; }

mount_proc() {
  local f s
  mount -t proc proc "$R/proc"
  # Most sysctls are shared with the machine. Only net/, which is per namespace, stays writable.
  read_only "$R/proc/sys"; mount --bind "$R/proc/sys/net" "$R/proc/sys/net"; mount -o remount,bind,rw "$R/proc/sys/net"
  for f in sysrq-trigger irq bus; do [ ! -e "$R/proc/$f" ] || read_only "$R/proc/$f"; done
  # The kubelet insists on setting these six, so it gets plain files instead.
  for s in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    cat "/proc/sys/$s" >"$D/sysctl.${s##*/}"; mount --bind "$D/sysctl.${s##*/}" "$R/proc/sys/$s"
  done
  cat /proc/sys/kernel/random/uuid >"$D/boot_id"; mount --bind "$D/boot_id" "$R/proc/sys/kernel/random/boot_id"
}

mount_sys() {
  local G=$R/sys/fs/cgroup c
  mount -t sysfs -o ro sysfs "$R/sys"
  mount -t tmpfs -o mode=755 tmpfs "$G"
  for c in cpu cpuacct cpuset memory devices freezer blkio pids; do mkdir "$G/$c"; mount -t cgroup -o $c cgroup "$G/$c"; done
  mkdir "$G/systemd" "$G/unified"; mount -t cgroup -o none,name=systemd cgroup "$G/systemd"
  # A fresh cgroup2 mount could reset the machine's mount options.
  mount --bind "$(grep /unified/ "$D/cgroups")" "$G/unified"
  mount -o remount,ro "$G"
}

mount_dev() {
  local d name major minor
  mount -t tmpfs -o mode=755 tmpfs "$R/dev"; mkdir "$R"/dev/{pts,shm}
  for d in null:1:3 zero:1:5 full:1:7 random:1:8 urandom:1:9 tty:5:0; do
    IFS=: read -r name major minor <<<"$d"; mknod -m 666 "$R/dev/$name" c "$major" "$minor"
  done
  mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts "$R/dev/pts"; ln -s pts/ptmx "$R/dev/ptmx"
  ln -s null "$R/dev/kmsg" # The kubelet does not start without one.
  : >"$D/console.log"; : >"$R/dev/console"; mount --bind "$D/console.log" "$R/dev/console"
}

case $1 in
boot)
  [ -d "$D" ] || make_disk
  make_cgroups
  # Moving in first makes these cgroups the root of the new cgroup namespace.
  while read -r g; do echo $$ >"$g/cgroup.procs"; done <"$D/cgroups"
  exec unshare --mount --propagation private --pid --fork --kill-child --uts --ipc --net --cgroup "$0" init "$N" ;;
init) # PID 1 of the new namespaces. None of these mounts is visible to the machine.
  [ $$ = 1 ] || exit 2
  mount -t overlay overlay -o "lowerdir=$ROOTFS,upperdir=$D/upper,workdir=$D/work" "$R"
  mount --bind "$D/var" "$R/var" # containerd's overlay snapshots cannot sit on an overlay.
  mount_proc; mount_sys; mount_dev
  hostname "host$N"; ip link set lo up; : >"$D/unshared"
  await ip link show eth0; ip addr add "$NET.$((10+N))/24" dev eth0; ip link set eth0 up
  ip route add 10.96.0.0/16 dev eth0; ip route add 10.244.0.0/16 via $NET.1
  cd "$R"; mkdir -p .old; pivot_root . .old; hash -r; cd /; PATH=/usr/sbin:/usr/bin; umount -l /.old; rmdir /.old; mount --make-rshared /
  exec env -i container=bed /usr/bin/setpriv --bounding-set -sys_module,-sys_time,-sys_rawio,-syslog,-wake_alarm,-audit_control,-audit_read /lib/systemd/systemd ;;
clean)
  remove() { [ ! -d "$1" ] || find "$1" -depth -type d -exec rmdir {} +; }
  rm -f "$D/unshared"
  [ ! -f "$D/cgroups" ] || while read -r g; do [[ $g == /sys/fs/cgroup/*/bed-* ]] && await remove "$g"; done <"$D/cgroups" ;;
*) exit 2 ;;
esac
