package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/lab"
)

const awsAuth = "/api/v1/namespaces/kube-system/configmaps/aws-auth"

func (d *demo) onCluster() {
	d.say("Starting a real Kubernetes API server on loopback, which checks tokens as EKS does.\n" +
		"Time is shortened: a token lasts seconds or is killed on demand, where EKS gives it 15 minutes.\n" +
		"And tfreplan gets --max-age=1s for its default of 5m, so that a plan is old at once.")
	cluster, err := lab.Start()
	if d.err = errors.Join(d.err, err); err != nil {
		return
	}
	defer cluster.Stop()
	role, err := cluster.NewRole()
	if d.err = errors.Join(d.err, err); err != nil {
		return
	}
	defer role.Close()
	control := role.Serve()
	defer control.Close()
	d.do(func() error { return d.prepare(role, control.URL) })
	d.outliveToken(role)

	d.say("== 3. A plan is approved after its token has died, and Terraform cannot apply it")
	d.terraform("init")
	d.do(func() error { return lab.DropHashes(d.Dir) })
	d.terraform("plan", "-out=approved.tfplan")
	d.do(role.Expire)
	d.show(1, "Unauthorized", "terraform", "apply", "-no-color", "approved.tfplan")
	// A failed apply writes the state, which makes the plan stale.
	d.do(func() error { return os.Remove(filepath.Join(d.Dir, "terraform.tfstate")) })

	d.say("== 4. tfreplan applies that same plan (with the state put back as it was)")
	d.show(0, "A new plan showed no drift", "tfreplan", "apply", "--max-age=1s", "approved.tfplan")
	d.say("Read back from the API server:")
	d.readBack(role, "/apis/rbac.authorization.k8s.io/v1/clusterroles/viewer", `"verbs":["get","list"]`)
	d.readBack(role, awsAuth, "role/nodes")
	d.readBack(role, "/api/v1/namespaces/default/configmaps/app", `"meta.helm.sh/release-name":"app"`)

	d.say("== 5. Someone edits aws-auth on the cluster after a plan is approved, and tfreplan refuses")
	d.write("roles.auto.tfvars", `roles = ["nodes", "developers"]`)
	d.terraform("plan", "-out=approved.tfplan")
	d.do(func() error {
		const role = `- rolearn: arn:aws:iam::123456789012:role/%[1]s\n  username: %[1]s\n`
		_, err := cluster.API("PATCH", awsAuth, `{"data": {"mapRoles": "`+fmt.Sprintf(role, "nodes")+fmt.Sprintf(role, "on-call")+`"}}`)
		return err
	})
	d.show(3, "role/on-call", "tfreplan", "apply", "--max-age=1s", "approved.tfplan")
	d.readBack(role, awsAuth, "role/on-call")
	d.finishAndRetry(cluster, role)
}

// finishAndRetry has one apply fail twice: on a revoked token, and then on a quota.
func (d *demo) finishAndRetry(cluster *lab.Cluster, role *lab.Role) {
	const quotas = "/api/v1/namespaces/full/resourcequotas"
	call := func(method, path, body string) {
		d.do(func() error {
			_, err := cluster.API(method, path, body)
			return err
		})
	}
	call("POST", "/api/v1/namespaces", `{"metadata": {"name": "full"}}`)
	call("POST", quotas, `{"metadata": {"name": "tight"}, "spec": {"hard": {"configmaps": "0"}}}`)
	call("PATCH", quotas+"/tight/status", `{"status": {"hard": {"configmaps": "0"}, "used": {"configmaps": "0"}}}`)

	d.say("== 6. The token is revoked half way, and a new image comes out. tfreplan goes on with the approved one,\n" +
		"      until a quota stops it")
	d.Dir = filepath.Join(d.work, "rest")
	d.write("main.tf", loginBlocks+restStack)
	d.write("image.json", `{"name": "approved"}`)
	d.terraform("init")
	d.do(func() error { return lab.DropHashes(d.Dir) })
	d.terraform("plan", "-out=approved.tfplan")
	d.show(4, "The same command will finish it", "tfreplan", "apply", "approved.tfplan")
	d.readBack(role, "/api/v1/namespaces/default/configmaps/first", `"image":"approved"`)

	d.say("== 7. The quota is removed, and the same command finishes the plan")
	call("DELETE", quotas+"/tight", "")
	d.show(0, "2 by an earlier run, and 1 by this one", "tfreplan", "apply", "approved.tfplan")
	d.readBack(role, "/api/v1/namespaces/full/configmaps/second", `"image":"approved"`)
}

// outliveToken needs tokens of a few seconds, which the AWS provider cannot sign. This stack
// therefore gets them from the lab, in the same format.
func (d *demo) outliveToken(role *lab.Role) {
	d.say("== 1. An apply takes longer than its token lasts, and Terraform fails half way")
	defer func(eks string) { d.Dir = eks }(d.Dir)
	d.Dir = filepath.Join(d.work, "slow")
	d.write("main.tf", loginBlocks+slowStack)
	d.terraform("init")
	d.do(func() error { return lab.DropHashes(d.Dir) })
	role.SetLife(12 * time.Second)
	defer role.SetLife(15 * time.Minute)
	d.terraform("plan", "-out=approved.tfplan")
	d.show(1, "Unauthorized", "terraform", "apply", "-no-color", "approved.tfplan")
	d.do(func() error { return os.Remove(filepath.Join(d.Dir, "terraform.tfstate")) })

	d.say("== 2. tfreplan applies that same plan, and keeps its token alive")
	d.show(0, "minted a new credential", "tfreplan", "apply", "approved.tfplan")
	d.readBack(role, "/api/v1/namespaces/default/configmaps/after-upgrade", `"name":"after-upgrade"`)
}

var (
	//go:embed login.tf
	loginBlocks string
	//go:embed slow.tf
	slowStack string
	//go:embed rest.tf
	restStack string
)

func (d *demo) prepare(role *lab.Role, control string) (err error) {
	tools := filepath.Join(d.work, "tools")
	if d.Env, err = lab.Terraform.Setup(tools, os.Getenv("PATH")); err != nil {
		return err
	}
	d.Env = append(slices.Concat(d.Env, lab.Quick), "HOME="+d.work, "LAB_URL="+control)
	d.terraformPath = lab.Terraform.Program()
	self, err := os.Executable()
	return errors.Join(err, os.Symlink(self, filepath.Join(tools, "labctl")), d.WriteEKS(role, control))
}

func (d *demo) readBack(role *lab.Role, path, want string) {
	d.do(func() error {
		object, err := role.API("GET", path, "")
		if err == nil && !strings.Contains(object, want) {
			err = fmt.Errorf("%s does not hold %s", path, want)
		} else if err == nil {
			fmt.Printf("  %s holds %s\n", path, want)
		}
		return err
	})
}
