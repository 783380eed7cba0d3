// Package drift compares a fresh plan with an approved one, or with what is left of it.
// It is pure: it starts nothing, prints nothing and changes neither plan.
//
// [Compare] does three jobs, one after the other. Each has its own type, and hands its result on.
//
//  1. What is left? A remainder (remainder.go) takes from the approved plan the work that earlier
//     rounds have done, and puts each step that is left beside the fresh plan's step for the same
//     object. Before the first apply, all of the approved plan is left.
//  2. Is that what the fresh plan would do? A comparer (steps.go, values.go, settings.go) returns
//     a finding for each way in which it is not. It asks hiddenInputs about what no plan shows,
//     such as a provisioner's command. A finding is drift unless it is marked as tolerated, so a
//     search for "tolerate" shows each difference that is let through and reported.
//  3. How do we say so? An explainer (explain.go) turns each finding into a [report.Difference],
//     with its likely cause and those of its values that are safe to show (redact.go). It neither
//     adds nor drops a finding, so nothing in it can let a step through.
//
// For example, a reviewer approves this:
//
//	create  kubernetes_namespace_v1.app
//	update  kubernetes_config_map_v1.app   data.image: "v1" to "v2"
//
// The first round creates the namespace, and then the token dies. The remainder now expects no
// step for the namespace, and the same update for the config map. If the fresh plan has just that,
// there is no finding. If it would create the namespace again, the comparer finds a repeated step.
// If it would write "v3", the comparer finds another new value, and the explainer adds the cause:
// "data.external.release.result.image changed".
//
// [Conflicts] and [MovedOn] ask narrower questions, for when the approved plan itself is applied.
package drift
