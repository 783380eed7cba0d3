//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfreplan/tfreplan/internal/lab"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// onCluster gives a group a cluster, and the demo's stack, which starts the AWS provider for every command.
func (b *bench) onCluster(group func(*lab.Role, lab.Stack) error) func() error {
	return func() error {
		cluster, err := lab.Start()
		if err != nil {
			return err
		}
		defer cluster.Stop()
		role, err := cluster.NewRole()
		if err != nil {
			return err
		}
		defer role.Close()
		control := role.Serve()
		defer control.Close()
		s := b.stack(role.Name)
		if err := errors.Join(s.WriteEKS(role, control.URL), b.tf(s, "init")); err != nil {
			return err
		}
		return group(role, s)
	}
}

// planTwice saves a plan as approved.tfplan, and a copy that is an hour old, token and all, as old.tfplan.
func (b *bench) planTwice(s lab.Stack) error {
	err := b.tf(s, "plan", "-out=approved.tfplan")
	young, readErr := os.ReadFile(filepath.Join(s.Dir, "approved.tfplan"))
	old := filepath.Join(s.Dir, "old.tfplan")
	return errors.Join(err, readErr, os.WriteFile(old, young, 0o644), lab.AgePlan(old, time.Hour))
}

func apply(args ...string) [][]string {
	return [][]string{append([]string{"tfreplan", "apply"}, args...)}
}

var plainApply = [][]string{{"terraform", "apply", "approved.tfplan"}}

// withAWS creates the stack from nothing.
func (b *bench) withAWS(role *lab.Role, s lab.Stack) error {
	reset := func() error {
		for _, path := range []string{
			"/apis/rbac.authorization.k8s.io/v1/clusterroles/viewer", "/api/v1/namespaces/kube-system/configmaps/aws-auth",
			"/api/v1/namespaces/default/configmaps", "/api/v1/namespaces/default/secrets",
		} {
			_, _ = role.API("DELETE", path, "") // absent before the first run; a failure shows in the next apply
		}
		return os.RemoveAll(filepath.Join(s.Dir, "terraform.tfstate"))
	}
	for _, c := range []comparison{
		{name: "Direct, AWS stack", time: 1.05, ours: apply("--max-age=10m", "approved.tfplan"), baseline: plainApply},
		{name: "Re-plan, AWS stack", time: 1.10, ours: apply("old.tfplan"), baseline: unchecked},
		{name: "`--replan=never`, an hour old", time: 1.10, ours: apply("--replan=never", "old.tfplan"), baseline: plainApply},
	} {
		c.stack, c.reset = s, reset
		if err := errors.Join(reset(), b.planTwice(s), b.compare(c)); err != nil {
			return err
		}
	}
	return nil
}

// rejected applies a young plan beside 200 more objects. Its first step kills the tokens, so the cluster rejects the second.
func (b *bench) rejected(role *lab.Role, s lab.Stack) error {
	write := func(name string, data []byte) error { return os.WriteFile(filepath.Join(s.Dir, name), data, 0o644) }
	err := errors.Join(write("many.tf", []byte(manyObjects)), b.tf(s, "apply", "-auto-approve"))
	state, readErr := os.ReadFile(filepath.Join(s.Dir, "terraform.tfstate"))
	if err = errors.Join(err, readErr, write("half-way.tf", []byte(rejectedHalfWay)), role.Expire()); err != nil {
		return err
	}
	err = b.compare(comparison{
		name: "A rejected token, 200 objects", time: 0.75, stack: s, ours: apply("--report=result.json", "approved.tfplan"),
		baseline: slices.Concat(plainApply, unchecked), fails: plainApply[0],
		reset: func() error {
			_, _ = role.API("DELETE", "/api/v1/namespaces/default/configmaps/second", "") // absent before the first run
			// The last run's tokens die now, so that no run waits for the server to forget them.
			return errors.Join(write("terraform.tfstate", state), role.Expire(), b.tf(s, "plan", "-refresh=false", "-out=approved.tfplan"))
		},
	})
	var result report.Report
	text, readErr := os.ReadFile(filepath.Join(s.Dir, "result.json"))
	if err = errors.Join(err, readErr, json.Unmarshal(text, &result)); err == nil && len(result.Rounds) != 2 {
		return fmt.Errorf("the rejected token took %d rounds, and the row is to measure 2", len(result.Rounds))
	}
	return err
}

const rejectedHalfWay = `
resource "terraform_data" "first" {
  depends_on = [data.aws_eks_cluster_auth.main] # tfreplan has that read again at the start
  provisioner "local-exec" { command = "curl -sf --noproxy '*' -d '[\"expire\"]' ${var.lab.control}" }
}
resource "kubernetes_config_map_v1" "second" {
  metadata { name = "second" }
  depends_on = [terraform_data.first]
}
`

const (
	awsAuth    = "/api/v1/namespaces/kube-system/configmaps/aws-auth"
	firstRoles = `{"data": {"mapRoles": "- rolearn: arn:aws:iam::123456789012:role/nodes\n  username: nodes\n"}}`
	moreRoles  = `roles = ["nodes", "developers"]`
)

const manyObjects = `
resource "kubernetes_config_map_v1" "left_alone" {
  count = 200
  metadata { name = "left-alone-${count.index}" }
}
`

// checks updates aws-auth in the stack as it is, and then in the stack with 200 more objects.
func (b *bench) checks(role *lab.Role, s lab.Stack) error {
	small := s
	small.Dir += "-small"
	// Both stacks manage the same aws-auth, which each run finds as the first apply left it.
	states := map[string][]byte{}
	prepare := func(s lab.Stack) (err error) {
		err = b.tf(s, "apply", "-auto-approve")
		states[s.Dir], _ = os.ReadFile(filepath.Join(s.Dir, "terraform.tfstate"))
		return err
	}
	reset := func() (err error) {
		_, err = role.API("PATCH", awsAuth, firstRoles)
		for dir, state := range states {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, "terraform.tfstate"), state, 0o644))
		}
		return err
	}
	err := errors.Join(prepare(s), os.CopyFS(small.Dir, os.DirFS(s.Dir)))
	states[small.Dir] = states[s.Dir]
	err = errors.Join(err, os.WriteFile(filepath.Join(s.Dir, "many.tf"), []byte(manyObjects), 0o644), prepare(s))
	for dir := range states {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "roles.auto.tfvars"), []byte(moreRoles), 0o644))
	}
	conflicts := func(s lab.Stack) [][]string { return apply("-chdir="+s.Dir, "--check=conflicts", "old.tfplan") }
	for _, c := range []comparison{
		{name: "`--check=none`, 200 objects, an hour old", time: 1.10, ours: apply("--check=none", "old.tfplan"), baseline: plainApply},
		{name: "`--check=none`, against planning again", time: 0.5, ours: apply("--check=none", "old.tfplan"), baseline: unchecked},
		{name: "`--check=conflicts`, 200 more objects", time: 1.10, ours: conflicts(s), baseline: conflicts(small)},
	} {
		c.stack, c.reset = s, reset
		if err = errors.Join(err, reset(), b.planTwice(s), b.planTwice(small)); err != nil {
			return err
		}
		if err := b.compare(c); err != nil {
			return err
		}
	}
	return nil
}
