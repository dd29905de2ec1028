#!/bin/sh
# Installs Debian packages as root, and leaves no service running or enabled and no Postgres cluster.
# Usage: apt-install.sh '<services to disable>' <package>...
set -eu
services=$1
shift
export DEBIAN_FRONTEND=noninteractive

no_cluster=/etc/postgresql-common/createcluster.d/worktree-isolation.conf
policy=/usr/sbin/policy-rc.d
own_policy=
trap 'rm -f "$no_cluster" $own_policy' EXIT
trap 'exit 1' HUP INT TERM

mkdir -p "${no_cluster%/*}"
echo 'create_main_cluster = off' >"$no_cluster"

# Debian asks this script before it starts a service, and 101 means no. An administrator's own policy stands.
if [ ! -e "$policy" ]; then
  own_policy=$policy
  printf '#!/bin/sh\nexit 101\n' >"$policy"
  chmod 755 "$policy"
fi

# One unreachable source fails the update, while the others may well have the packages.
apt-get update -qq || true
apt-get install -qq --no-install-recommends --no-remove -o DPkg::Lock::Timeout=120 "$@"

for service in $services; do
  if command -v systemctl >/dev/null; then
    systemctl disable --quiet "$service"
  elif [ -x "/etc/init.d/$service" ]; then
    update-rc.d "$service" disable
  fi
done
