#!/bin/sh
# Stands in for `docker` and `docker-compose` on a task's PATH. Named with -f, the project's file would outrank
# COMPOSE_FILE, and its fixed names and ports would lead to the developer's own stack. So that option is left out.
folder=${0%/*}
program=${0##*/}

set -f
IFS=:
rest=
for entry in $PATH; do [ "$entry" -ef "$folder" ] || rest=${rest:+$rest:}$entry; done
PATH=$rest
unset IFS

takes_value() {
  case $1 in
    -c | --context | -H | --host | -l | --log-level | --config | --tlscacert | --tlscert | --tlskey) ;;
    -p | --project-name | --project-directory | --env-file | --profile | --ansi | --progress | --parallel) ;;
    *) false ;;
  esac
}

# Docker's own options may stand before its command.
calls_compose() {
  while [ $# -gt 1 ] && [ "${1#-}" != "$1" ]; do
    if takes_value "$1"; then shift 2; else shift; fi
  done
  [ "${1-}" = compose ]
}

[ "${COMPOSE_FILE-}" -ef "$folder/../compose.json" ] || exec "$program" "$@"
[ "$program" != docker ] || calls_compose "$@" || exec docker "$@"

is_source() {
  while IFS= read -r source; do [ "$1" -ef "$source" ] && return; done < "$folder/sources"
  [ "$1" -ef "$COMPOSE_FILE" ]
}

# Each word moves from the front of the list to its end, up to Compose's own command.
left=$# own= other=
while [ "$left" -gt 0 ]; do
  words=1 file=
  case $1 in
    -f | --file) words=2 file=${2-} ;;
    -f=* | --file=*) file=${1#*=} ;;
    -f*) file=${1#-f} ;;
    -*) takes_value "$1" && words=2 ;;
    compose) ;;
    *) break ;;
  esac
  [ "$words" -le "$left" ] || words=1 file=
  if [ -n "$file" ] && is_source "$file"; then
    own=$file
  else
    other=${file:-$other}
    if [ "$words" = 2 ]; then set -- "$@" "$1" "$2"; else set -- "$@" "$1"; fi
  fi
  shift "$words"
  left=$((left - words))
done

if [ -n "$own" ] && [ -n "$other" ]; then
  printf '%s\n' "isolate: $other is not part of this task's stack, and could lead $own to your own volumes and ports." \
    'Add it to `compose.files` in isolation.yaml, then run `isolate up`.' >&2
  exit 2
fi
# Of several project names, the last counts.
[ -n "$other" ] || [ "$left" = 0 ] || set -- "$@" --project-name "$COMPOSE_PROJECT_NAME"
while [ "$left" -gt 0 ]; do
  set -- "$@" "$1"
  shift
  left=$((left - 1))
done
exec "$program" "$@"
