# shellcheck shell=bash
# Builds the image and the package, and installs what tests/deploy needs. Source install.sh first.

KUBERNETES_PACKAGES=(kubernetes-helm=4.2.0 kubernetes-server=1.34.3 kubernetes-client=1.34.3
  etcd=3.4.16)
KUBERNETES_PROGRAMS=(helm kube-apiserver kubectl etcd etcdctl)

need_deploy_tools() {
  need_packages dpkg-dev file python3-yaml systemd
  need_kubernetes
  need_prometheus
}

need_kubernetes() {
  local conda program missing=()
  for conda in micromamba conda; do
    have "$conda" || continue
    if [[ ! -x $TOOLS/kubernetes/bin/kube-apiserver ]]; then
      echo "Installing ${KUBERNETES_PACKAGES[*]} from conda-forge" >&2
      "$conda" create --yes --quiet --prefix "$TOOLS/kubernetes" --override-channels \
        --channel conda-forge "${KUBERNETES_PACKAGES[@]}" >/dev/null
    fi
    mkdir -p "$TOOLS/bin"
    for program in "${KUBERNETES_PROGRAMS[@]}"; do
      ln -sf "../kubernetes/bin/$program" "$TOOLS/bin/$program"
    done
  done
  for program in "${KUBERNETES_PROGRAMS[@]}"; do have "$program" || missing+=("$program"); done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  echo "The chart's tests need these on the PATH: ${missing[*]}." >&2
  echo "Or install micromamba or conda, and ./dev will fetch ${KUBERNETES_PACKAGES[*]}." >&2
  return 1
}

need_prometheus() {
  have prometheus && have promtool && return
  unpack prometheus
  ln -sf ../prometheus/usr/bin/{prometheus,promtool} "$TOOLS/bin"
}

# Needs build/holdfast.
build_deb() {
  need_packages dpkg-dev file
  cpack --config build/CPackConfig.cmake -B build
}

# build_image [--bootstrap] [BUILDAH BUILD OPTIONS]
build_image() {
  local image=localhost/holdfast:latest bases=(--build-arg OPA_IMAGE=localhost/holdfast-opa)
  need_packages buildah "${TEST_PACKAGES[@]}" python3-yaml
  need_opa
  wrap_opa
  if [[ ${1:-} == --bootstrap ]]; then
    shift
    bootstrap_base
    bases+=(--pull=never --build-arg BUILD_IMAGE=localhost/holdfast-base
      --build-arg BASE_IMAGE=localhost/holdfast-base)
  fi
  buildah build --tag "$image" "${bases[@]}" "$@" .
  # Without root, an image can be mounted only inside buildah's own user namespace.
  local enter=()
  [[ $EUID -eq 0 ]] || enter=(buildah unshare)
  HOLDFAST_IMAGE=$image "${enter[@]}" "$PYTHON" -m pytest -q tests/deploy/check_image.py
  echo "Built $image"
}

# The opa that the tests use, as an image. buildah would not guess which registry has OPA's own.
wrap_opa() {
  local container
  container=$(buildah from scratch)
  buildah copy --quiet "$container" "$(readlink -f "$(command -v opa)")" /opa
  buildah commit --quiet --rm "$container" localhost/holdfast-opa >/dev/null
}

# A stand-in for Debian's image, from this machine's own mirror.
bootstrap_base() {
  if [[ $EUID -ne 0 ]]; then
    echo "--bootstrap needs root, for debootstrap." >&2
    return 1
  fi
  local container mirror root
  buildah inspect --type image localhost/holdfast-base &>/dev/null && return
  need_packages debootstrap
  # shellcheck disable=SC2016 # apt expands it
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' 'Origin: Debian' |
    sed -n 1p)
  container=$(buildah from scratch)
  root=$(buildah mount "$container")
  debootstrap --variant=minbase --force-check-gpg bookworm "$root" ${mirror:+"$mirror"} >/dev/null
  rm -f "$root"/var/cache/apt/archives/*.deb
  buildah commit --quiet --rm "$container" localhost/holdfast-base >/dev/null
}
