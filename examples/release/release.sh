#!/usr/bin/env bash
# The steps of a release job, which ships exactly the plan that it showed.
#
#   release.sh diff [STACK…]    print the plan as Markdown; keep it and its digest
#   release.sh deploy [STACK…]  apply that plan, and refuse any other
#   release.sh outputs          print the outputs of that deploy, as JSON
#   release.sh sweep            delete the stranded expansion stacks of killed runs
#   release.sh all [STACK…]     each of those in turn
#
# unfold reads its flags from variables: UNFOLD_APP or UNFOLD_TEMPLATE, UNFOLD_ALL, UNFOLD_PARAMETERS_FILE,
# UNFOLD_REGION, UNFOLD_SANDBOX and so on. UNFOLD_PLAN_DIGEST hands an approved digest to a deploy that
# runs on another machine. The files go into RELEASE_DIR (default: release).
set -euo pipefail

dir=${RELEASE_DIR:-release}

usage() {
	echo "release.sh: $1" >&2
	exit 3
}

# A function whose code is the whole project must not ship these files, or saving a plan would change it.
keep_out_of_zips() {
	mkdir -p "$dir"
	for name in /digest /plan.md /outputs.json; do
		grep -qsxF "$name" "$dir/.unfoldignore" || printf '\n%s' "$name" >>"$dir/.unfoldignore"
	done
}

show_plan() {
	keep_out_of_zips
	rm -f "$dir/digest" # a diff that fails must not leave an earlier approval behind
	unfold diff --format markdown "$@" | tee "$dir/plan.md"
	tail -n 1 "$dir/plan.md" | cut -s -d '`' -f 2 >"$dir/digest"
}

apply_plan() {
	local digest=${UNFOLD_PLAN_DIGEST:-}
	if [[ -z $digest && -f $dir/digest ]]; then
		digest=$(<"$dir/digest")
	fi
	[[ -n $digest ]] || usage "no plan is approved: run the diff step, or set UNFOLD_PLAN_DIGEST"
	keep_out_of_zips
	rm -f "$dir/outputs.json"
	# --yes consents to nothing but what the digest covers.
	unfold deploy --yes --plan-digest "$digest" --outputs-file "$dir/outputs.json" "$@"
}

show_outputs() {
	[[ -f $dir/outputs.json ]] || usage "there are no outputs: run the deploy step"
	cat "$dir/outputs.json"
}

sweep() {
	unfold state cleanup-macro-expand --yes
}

case ${1:-} in
diff) show_plan "${@:2}" ;;
deploy) apply_plan "${@:2}" ;;
outputs) show_outputs ;;
sweep) sweep ;;
all)
	show_plan "${@:2}"
	apply_plan "${@:2}"
	show_outputs
	sweep
	;;
*) usage "the first argument is diff, deploy, outputs, sweep or all" ;;
esac
