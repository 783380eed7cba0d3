package applylog

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// Subject is what an error is about, as far as the plan tells. Any part may be empty.
type Subject struct {
	Program         string // terraform or tofu, with any -chdir
	Address         string
	Name, Namespace string // of the object or release in the cluster
	ImportID        string
	// CreatesFirst is set for a replace that makes the new object while the old one is still there.
	CreatesFirst bool
	// RescuedState is the file in which tfreplan has kept a state that Terraform could only print.
	RescuedState string
}

// cures says what an error that ended the run means, and what mends it. The first row of its kind
// whose pattern matches is the one to print. Subject.Fill gives the meaning of each {placeholder}.
var cures = []struct {
	kind    Kind
	pattern string
	// advice has a line for each piece of it.
	advice string
}{
	{Unauthorized, "", "The cluster rejected the token. If the token was new, the role that made it is not mapped in the cluster, or that role's session has ended. " +
		"On EKS it is the role in the AWS provider's assume_role, or else the one that `aws sts get-caller-identity` prints.\n" +
		"On EKS, map the role with `aws eks create-access-entry --cluster-name CLUSTER --principal-arn ROLE_ARN`, or in the aws-auth config map."},
	{Forbidden, "", "The cluster knows the role, but it lacks rights: {rights}.\n" +
		"Grant them with a role binding or, on EKS, with `aws eks associate-access-policy --cluster-name CLUSTER --principal-arn ROLE_ARN --policy-arn POLICY_ARN --access-scope type=cluster`."},
	{Unreachable, "", "The cluster's endpoint does not answer from here. Check that this runner may reach it (private endpoint, allowed CIDRs, security group, DNS). " +
		"On EKS, `aws eks describe-cluster --name CLUSTER --query cluster.resourcesVpcConfig` shows those. For a slow new cluster, raise --settle-timeout."},
	{WebhookDown, "", "An admission webhook does not answer. Find its service with `kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations -o yaml`, " +
		"and check that it has a ready pod. For one that starts slowly, raise --settle-timeout."},
	{LoginRejected, "failed to delete release", "Helm could not remove the release's objects, most often for lack of rights. `helm uninstall {release} --debug` shows the cause."},
	{LoginRejected, "", "The provider's login was turned down. Check that its credentials are alive, and have the rights for this step."},
	{Unconfigured, "", "The provider has no configuration and fell back to localhost. Its host is unset, or unknown because the cluster is being created or replaced.\n" +
		"Set host in the provider block, or plan and apply the cluster first with `{program} plan -target=CLUSTER_ADDRESS`."},
	{AlreadyExists, createsFirst, "The new object has the name of the one that it replaces, which create_before_destroy keeps until afterwards. " +
		"Give the new one another name, or take create_before_destroy off it and off what depends on it."},
	{AlreadyExists, `"aws-auth"`, "EKS made the aws-auth config map first. Import it with `{program} import {address} kube-system/aws-auth`. Or manage only its keys, with kubernetes_config_map_v1_data."},
	{AlreadyExists, "", "The object is in the cluster but not in the state. " + importIt},
	{Unrecorded, "", "The object was created, but it is not in the state. " + importIt},
	{Tainted, "", "The object's create failed half way, which left it tainted and, with kubernetes provider 3, unreadable. Run `{program} state rm {address}`. " + importIt},

	{HelmFailed, "Helm release error", "The failed install is not in the state, but Helm keeps its name taken. Before the next run, clear it with `helm uninstall {release}`."}, // the words of provider 3
	{HelmFailed, "(?i)upgrade", "The upgrade failed. If `helm history {release}` shows its revision as pending, run `helm rollback {release}`."},
	{HelmFailed, "", "The install failed. `helm status {release}` says how far it got."},
	// A release is called pending only where Helm has said so.
	{HelmPending, "in progress", "An earlier install or upgrade has left the release pending, as `helm history {release}` shows. If it is no longer running, " + clearPending},
	{HelmPending, "cannot re-use a name", "Helm has a release of this name that the state lacks; see `helm history {release}`. " +
		"If it is not deployed, clear it with `helm uninstall {release}`. A deployed one can be kept. " + importIt},
	{HelmPending, "", "Helm was cut off inside an install or upgrade. If `helm history {release}` shows the last revision as pending, " + clearPending},

	// The locks of the local and pg backends end with their process, and force-unlock does not work on them.
	{Locked, "resource temporarily unavailable|another process has locked|Workspace is already locked|locked for workspace creation",
		"Another run holds the state lock. Wait for it, or pass -lock-timeout=5m. The lock ends when that process does."},
	{Locked, "", "Another run holds the state lock{owner}. Wait for it, or pass -lock-timeout=5m. If that run is dead, release the lock with {unlock}."},
	{CannotLock, "", "The state could not be locked, and not because of another run. Check that this step's credentials for the backend are alive and may write the lock " +
		"(S3's .tflock object, or the DynamoDB table), or that a local state's directory is writable. The error above has the backend's reason."},
	{StillLocked, "", "The state is still locked. Release the lock with {unlock}."},
	{Unsaved, rescued, "The backend did not take the new state, and tfreplan has kept it. Before anything else, run `{program} state push {state}`, or the next plan will repeat what was done."},
	{Unsaved, `has been written to the file "errored.tfstate"`, "The backend did not take the new state. " +
		"Before anything else, keep errored.tfstate from the root module and run `{program} state push errored.tfstate`, or the next plan will repeat what was done."},
	{Unsaved, "", "The new state could be saved neither to the backend nor to a file, so it lacks what this run did. " +
		"Compare `{program} state list` with what exists, and import what is missing before the next plan."},

	{Condition, "", "A condition in the configuration does not hold for {block}, and what depends on that was not started. " +
		"Each plan checks the condition again, so first correct the object or the condition."},
	{ImportGone, "", "An object that the approved plan imports can no longer be found. If it was deleted on purpose, take out its import block. Then make a new plan and have it reviewed."},
	{NoSpace, "", "The temporary directory is full. Free some space, or set TMPDIR to a directory with room, and run this again. The approved plan is intact."},
	{NeedsVariable, "^Ephemeral variable was not set", "The plan was made with the default of var.{variable}. Unset TF_VAR_{variable} in this step, or take it out of the .tfvars file that sets it."},
	{NeedsVariable, "", "A plan does not hold its ephemeral variables. Set each in this step's environment, as TF_VAR_{variable}, or pass it with -var or -var-file."},
	{NeedsConfig, "", "A new plan needs the configuration. Check out the planned commit, and run this in the root module or name that with --dir."},
	{NeedsInit, "", "The directory is not initialised for this plan. Run `{program} init` first, with the same lock file and backend settings as for the plan."},
}

const (
	importIt     = "Import it with `{program} import {address} {id}`."
	clearPending = "run `helm rollback {release}` after an upgrade, or `helm uninstall {release}` after a first install."
	// These patterns match what Advise adds to an error's text, from its Subject.
	createsFirst, rescued = "creates first: true", "rescued: true"
)

// Advise returns the lines of an error's cure, if it has one.
func Advise(kind Kind, d Diagnostic, s Subject) []string {
	text := fmt.Sprintf("%s creates first: %t, rescued: %t", d.Text(), s.CreatesFirst, s.RescuedState != "")
	for _, cure := range cures {
		if cure.kind == kind && regexp.MustCompile(cure.pattern).MatchString(text) {
			return strings.Split(s.Fill(cure.advice, d.Summary+" "+d.Detail), "\n")
		}
	}
	return nil
}

// Fill puts into a piece of advice what the subject, and the text of its error, say.
func (s Subject) Fill(advice, text string) string {
	found := func(pattern string) string {
		return append(regexp.MustCompile(pattern).FindStringSubmatch(text), "", "")[1]
	}
	// An error of S3 or DynamoDB also has a RequestID and a HostID. The http backend of Terraform 1.9 and
	// earlier has the holder's ID only after "locked:", and prints our own as Lock Info, with ourselves as its owner.
	lock, owner := found(`(?:already locked: ID=|Lock Info:\s+ID:[ \t]+|\(lock ID: ")([^\s"]+)`), found(`(?m)^[\s│]*Who:[ \t]+(\S+)`)
	unlock := "`" + s.Program + " force-unlock " + ShellQuote(cmp.Or(lock, "LOCK_ID")) + "`"
	if lock == "" {
		unlock += "; the ID is in the backend's lock, and a plan that may read that prints it"
	}
	if owner = " (" + owner + ")"; owner == " ()" || lock != found(`Lock Info:\s+ID:\s+(\S+)`) {
		owner = ""
	}
	return strings.NewReplacer(
		"{program}", s.Program, "{state}", ShellQuote(s.RescuedState), "{unlock}", unlock, "{owner}", owner,
		"{address}", ShellQuote(cmp.Or(s.Address, "ADDRESS")), "{id}", ShellQuote(cmp.Or(s.ImportID, "ID")), "{block}", cmp.Or(s.Address, "the block that the error names"),
		"{release}", ShellQuote(cmp.Or(s.Name, "RELEASE"))+" --namespace "+ShellQuote(cmp.Or(s.Namespace, "NAMESPACE")),
		"{rights}", cmp.Or(found(`(User "[^"]*" cannot \w+ resource "[^"]*"( in API group "[^"]+")?)`), "see the error above"),
		"{variable}", cmp.Or(found(`[Vv]ariable "([\w-]+)"`), "NAME"),
	).Replace(advice)
}

var shellSafe = regexp.MustCompile(`^[\w./:=,@-]+$`)

// ShellQuote writes a word so that a command which holds it can be pasted.
func ShellQuote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
