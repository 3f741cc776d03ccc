# shellcheck shell=bash
# ./dev pod: the charts under a real kubelet, and the unit under real systemd, in an emulated
# machine. Source install.sh and deploy.sh first.

POD_PACKAGES=(qemu-system-x86 buildah debootstrap dnsmasq-base e2fsprogs iproute2 openssh-client)
NODE_PROGRAMS=(kubelet kube-proxy kube-controller-manager kube-scheduler)

# run_pod [PYTEST ARGS]
run_pod() (
  if [[ $EUID -ne 0 || ! -c /dev/net/tun || $(uname -m) != x86_64 ]]; then
    echo "./dev pod needs root, /dev/net/tun and x86-64." >&2
    return 1
  fi
  need_packages "${TEST_PACKAGES[@]}" "${POD_PACKAGES[@]}"
  need_opa
  need_nginx
  need_kubernetes
  [[ -x $TOOLS/busybox-static/bin/busybox || -x $TOOLS/busybox-static/usr/bin/busybox ]] ||
    unpack busybox-static
  PATH=$TOOLS/kubernetes/bin:$PATH
  need_programs "${NODE_PROGRAMS[@]}" qemu-system-x86_64 buildah debootstrap dnsmasq mkfs.ext4 ip ssh

  work=$(mktemp -d -p /var/tmp holdfast-pod-XXXX)
  trap 'rm -rf --one-file-system "$work"' EXIT
  # PostgreSQL's user has a folder in it.
  chmod 755 "$work"
  export TMPDIR=$work HOLDFAST_POD_PIECES=$work/pieces HOLDFAST_POD_LOGS=$TOOLS/pod/logs
  # When the first process in such namespaces ends, so does every other, and every mount.
  local contained=(unshare --mount-proc --pid --fork --kill-child)
  "${contained[@]}" bash tests/pod/prepare.sh "$TOOLS/pod" "$HOLDFAST_POD_PIECES"

  rm -rf "$HOLDFAST_POD_LOGS"
  mkdir -p "$HOLDFAST_POD_LOGS"
  echo "Starting the node. Its logs are in $HOLDFAST_POD_LOGS." >&2
  # The new network has no way out. The shell stays as the first process, to reap orphans.
  "${contained[@]}" --net sh -c '"$@"; exit' sh \
    "$PYTHON" -m pytest -v -rP -o 'python_files=check_*.py' tests/pod "$@"
)
