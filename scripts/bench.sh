# shellcheck shell=bash
# Installs what ./dev bench compares Holdfast with. Sourced after install.sh.

TRAEFIK_VERSION=3.7.1

need_bench_tools() {
  need_packages wrk python3 python3-cryptography python3-jwt python3-pytest
  need_nginx
  need_opa
  need_caddy
  need_traefik
}

# Unpacked rather than installed, because installing would start a web server on every interface.
need_caddy() {
  have caddy && return
  mkdir -p "$TOOLS/bin" "$TOOLS/caddy"
  as_root apt-get update -qq
  (cd "$TOOLS/caddy" && rm -f caddy_*.deb && apt-get download -qq caddy && dpkg -x caddy_*.deb .)
  ln -sf ../caddy/usr/bin/caddy "$TOOLS/bin/caddy"
}

need_traefik() {
  have traefik && return
  mkdir -p "$TOOLS/bin"
  local conda
  for conda in micromamba conda; do
    have "$conda" || continue
    echo "Installing Traefik $TRAEFIK_VERSION from conda-forge" >&2
    "$conda" create --yes --quiet --prefix "$TOOLS/traefik" --override-channels \
      --channel conda-forge "traefik=$TRAEFIK_VERSION" >/dev/null
    ln -sf ../traefik/bin/traefik "$TOOLS/bin/traefik"
    return
  done
  echo "Traefik is left out: it needs micromamba or conda, or traefik on the PATH." >&2
}
