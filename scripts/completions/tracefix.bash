# shellcheck shell=bash
# Bash completion for tracefix.

_tracefix_options() {
  local traces='--jobs --format --report --color --quiet --help'
  local measuring='--peak --graphs-from'
  local budgets="--max --min --statistic $measuring"
  local checks="--for --require --strict --ignore --ignore-fixable --env --shard $budgets"
  local writes='--ignore --output --force --align-clocks --steps --drop --lean'
  case $1 in
    record) echo '--out-dir --steps --stop --on-signal --format --report --color --quiet --help' ;;
    check) echo "$checks --rank $traces" ;;
    scan) echo "$checks --merge $traces" ;;
    combine) echo "$writes --ranks $traces" ;;
    export) echo "--output --force --ignore --infer-steps --top $measuring $traces" ;;
    diff) echo '--ignore --output --top --in --graphs-from --jobs --format --report --color --help' ;;
    explain) echo '--format --color --help' ;;
    view)
      echo "$measuring" '--infer-steps --steps --top --in --shapes --baseline --port --no-browser --memory'
      echo '--ignore --jobs --color --quiet --help'
      ;;
    summary)
      echo '--output --infer-steps --steps --top --tables --in --shapes --what-if --baseline --tolerance --shard --merge'
      echo "--strict --ignore $budgets $traces"
      ;;
    repair)
      echo '--for --out-dir --in-place --dry-run --infer-steps --rank --redact --split --shard'
      echo "$writes $traces"
      ;;
  esac
}

_tracefix_rules() {
  "$1" explain 2>/dev/null | awk 'NR > 1 && /^[a-z]/ { print $1 }'
}

# Where it offers nothing, bash completes file names.
_tracefix() {
  local program=$1 word=$2 previous=$3 command=${COMP_WORDS[1]} choices='' head=''
  [ "$previous" != = ] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  case $COMP_CWORD:$command:$previous:$word in
    1:*) choices='record check repair scan summary diff view combine export explain --help --version' ;;
    *:--for:*) choices='tensorboard perfetto hta' ;;
    *:--color:*) choices='auto always never' ;;
    *:explain:--format:*) choices='text markdown' ;;
    *:--format:*) choices='text json html markdown github junit' ;;
    *:--statistic:*) choices='median mean p95 max' ;;
    *:--require:*) choices='steps kernels dataloader' ;;
    *:--what-if:*) choices='region: operator: function: module: phase: call: class: kernel:' ;;
    *:--ignore:*) choices=$(_tracefix_rules "$program") ;;
    *:*:*:-*) choices=$(_tracefix_options "$command") ;;
    *:explain:*) choices=$(_tracefix_rules "$program") ;;
  esac
  [[ $word != *,* ]] || head=${word%,*},
  mapfile -t COMPREPLY < <(compgen -P "$head" -W "$choices" -- "${word##*,}")
}

complete -o default -F _tracefix tracefix
