package applylog_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/applylog"
)

// The messages were captured on the lab from the kubernetes providers 2.38.0 and 3.1.0, which
// agree, and the helm providers 2.17.0 and 3.1.2. testdata/scripts/providers provokes them again.
func TestClassify(t *testing.T) {
	const (
		kubernetes, helm = "kubernetes_config_map_v1.a", "module.m.helm_release.a"
		kubectl          = "kubectl_manifest.a"
		noCredentials    = "Kubernetes cluster unreachable: the server has asked for the client to provide credentials"
		cannot           = `is forbidden: User "arn:aws:sts::123456789012:assumed-role/deploy/a" cannot get resource "configmaps" in API group "" in the namespace "a"`
	)
	for _, c := range []struct {
		address, summary, detail string
		want                     applylog.Kind
	}{
		{kubernetes, "Unauthorized", "", applylog.Unauthorized},
		{kubernetes, "Failed to update Config Map: Unauthorized", "", applylog.Unauthorized},
		{kubernetes, "Invalid credentials", "The credentials configured in the provider block are not accepted by the API server. Error: Unauthorized", applylog.Unauthorized},
		{kubernetes, "configmaps " + cannot, "", applylog.Forbidden},
		{kubernetes, `Post "https://127.0.0.1:20000/api/v1/namespaces/a/configmaps": dial tcp 127.0.0.1:20000: connect: connection refused`, "", applylog.Unreachable},
		{kubernetes, `Post "https://127.0.0.1:20000/api/v1/namespaces/a/configmaps": net/http: TLS handshake timeout`, "", applylog.Unreachable},
		{kubernetes, `Post "http://localhost/api/v1/namespaces/a/configmaps": dial tcp 127.0.0.1:80: connect: connection refused`, "", applylog.Unconfigured},
		{kubernetes, `configmaps "aws-auth" already exists`, "", applylog.AlreadyExists},
		{kubernetes, `object is being deleted: namespaces "a" already exists`, "", applylog.Other},
		{helm, "installation failed", `configmaps "a" already exists`, applylog.Other},
		{kubernetes, "Error waiting for operation to complete", "Unauthorized", applylog.Unrecorded},
		{kubernetes, "Cannot create resource that already exists", `resource "a/b" already exists`, applylog.Unrecorded},
		{kubernetes, "local-exec provisioner error", "Error running command 'false': exit status 1. Output: Error: Unauthorized", applylog.Other},

		{kubernetes, `Post "https://127.0.0.1:20000/api/v1/namespaces/a/configmaps": EOF`, "", applylog.Unreachable},
		{kubernetes, "Invalid configuration for API client", `Get "https://127.0.0.1:20000/apis": read tcp 127.0.0.1:51442->127.0.0.1:20000: read: connection reset by peer`, applylog.Unreachable},
		{kubernetes, "the server is currently unable to handle the request (post configmaps)", "", applylog.Unreachable},
		{helm, "installation failed", `Kubernetes cluster unreachable: Get "https://127.0.0.1:20000/version": EOF`, applylog.Unreachable},
		{helm, "Kubernetes cluster unreachable: the server is currently unable to handle the request", "", applylog.Unreachable},

		// kubectl 2.1.3. The time-out takes a minute to provoke, and is taken from its source.
		{kubectl, `a/b failed to create kubernetes rest client for update of resource: Get "https://127.0.0.1:20000/api?timeout=32s": EOF`, "", applylog.Unreachable},
		{kubectl, "a/b failed to create kubernetes rest client for update of resource: a/b timed out fetching resources from discovery client", "", applylog.Unreachable},

		// Helm provider 2.
		{helm, noCredentials, "", applylog.Unauthorized},
		{"", noCredentials, "", applylog.Unauthorized},
		{helm, `Kubernetes cluster unreachable: Get "https://127.0.0.1:20000/version": net/http: TLS handshake timeout`, "", applylog.Unreachable},
		{helm, "Unauthorized", "", applylog.HelmPending},
		{helm, "another operation (install/upgrade/rollback) is in progress", "", applylog.HelmPending},
		{helm, "cannot re-use a name that is still in use", "", applylog.HelmPending},
		{helm, "pre-upgrade hooks failed: 1 error occurred:\n\t* timed out waiting for the condition", "", applylog.HelmFailed},

		// Helm provider 3.
		{helm, "Error upgrading chart", "Upgrade failed: create: failed to create: secrets " + cannot, applylog.Forbidden},
		{helm, "installation failed", noCredentials, applylog.Unauthorized},
		{helm, "installation failed", `Unable to continue with install: could not get information about the resource ConfigMap "a" in namespace "a": configmaps "a" ` + cannot, applylog.Forbidden},
		{helm, "installation failed", "cannot re-use a name that is still in use", applylog.HelmPending},
		{helm, "Error checking release existence", "Error checking release a in namespace a: " + noCredentials, applylog.HelmPending},
		{helm, "Error upgrading chart", "Upgrade failed: Unauthorized", applylog.HelmPending},
		{helm, "Error upgrading chart", "Upgrade failed: another operation (install/upgrade/rollback) is in progress", applylog.HelmPending},

		// Made up, since the lab has no DNS, packet loss, chart repository or admission webhook.
		{kubernetes, `Get "https://cluster.invalid/apis/apps/v1": dial tcp: lookup cluster.invalid: no such host`, "", applylog.Unreachable},
		{helm, `Kubernetes cluster unreachable: Get "https://cluster.invalid/version": dial tcp 192.0.2.1:443: i/o timeout`, "", applylog.Unreachable},
		{helm, "Error upgrading chart", "Upgrade failed: parse error at (a/templates/b.yaml:3): unexpected EOF", applylog.HelmFailed},
		{helm, "Error upgrading chart", `Upgrade failed: Patch "https://cluster.invalid/apis/apps/v1/a": unexpected EOF`, applylog.HelmPending},
		{helm, "Error locating chart", `Get "https://charts.invalid/api/helm/index.yaml": dial tcp: i/o timeout`, applylog.Other},
		{kubernetes, `Internal error occurred: failed calling webhook "a": Post "https://a.svc/api/mutate": connection refused`, "", applylog.WebhookDown},
	} {
		d := applylog.Diagnostic{Address: c.address, Summary: c.summary, Detail: c.detail}
		if got := applylog.Classify(d, true); got != c.want {
			t.Errorf("%s: %s is %s, want %s", c.summary, c.detail, got, c.want)
		}
		if got := applylog.Classify(d, false); got != applylog.Other {
			t.Errorf("%s from another provider is %s", c.summary, got)
		}
		if advice := applylog.Advise(c.want, d, applylog.Subject{}); c.want != applylog.Other && !strings.Contains(strings.Join(advice, ""), "`") {
			t.Errorf("the advice for %s has no command: %q", c.want, advice)
		}
	}
}

func TestAnUninstallThatHidesItsCauseGetsANewLogin(t *testing.T) {
	d := applylog.Diagnostic{Summary: "Error uninstalling release", Detail: "Unable to uninstall Helm release a: failed to delete release: a"}
	if got := applylog.Classify(d, true); got != applylog.LoginRejected {
		t.Errorf("got %s", got)
	}
}

const events = `{"type":"version","@message":"Terraform 1.15.5"}
{"type":"planned_change","@message":"a.b: Plan to replace"}
{"type":"apply_start","@message":"a.secret: Creating...","hook":{"resource":{"addr":"a.secret"},"action":"create"}}
{"type":"provision_progress","@message":"a.secret: (local-exec): \u001b[31msecret\u001b[0m","hook":{"resource":{"addr":"a.secret"}}}
{"type":"apply_start","@message":"a.b: Destroying...","hook":{"resource":{"addr":"a.b"},"action":"delete"}}
{"type":"apply_start","@message":"a.c: Modifying...","hook":{"resource":{"addr":"a.c"},"action":"update"}}
{"type":"apply_complete","@message":"a.b: Destruction complete","hook":{"resource":{"addr":"a.b"},"action":"delete"}}
{"type":"apply_errored","@message":"a.secret: Creation errored","hook":{"resource":{"addr":"a.secret"},"action":"create"}}
{"type":"diagnostic","diagnostic":{"severity":"error","summary":"Bad","detail":"secret is bad","address":"a.secret"}}
{"type":"outputs","outputs":{"o":{"value":{"k":"a secret"}},"s":{"sensitive":true,"value":"shown by old versions"}}}
not an event`

const printed = `a.secret: Creating...
a.secret: (local-exec): ***
a.b: Destroying...
a.c: Modifying...
a.b: Destruction complete
a.secret: Creation errored

Outputs:

o = {
  k = "a ***"
}
s = <sensitive>
not an event

Error: Bad

  with a.secret,

*** is bad

`

func read(text string, chunk int, failure error) (*applylog.Log, string) {
	var out strings.Builder
	write := func(text string) { out.WriteString(text + "\n") }
	log := applylog.New(applylog.Printer{Print: write, Notice: write, Scrub: strings.NewReplacer("secret", "***").Replace})
	for ; text != ""; text = text[min(chunk, len(text)):] {
		_, _ = log.Stdout.Write([]byte(text[:min(chunk, len(text))]))
	}
	log.Close(failure)
	return log, out.String()
}

func TestLog(t *testing.T) {
	log, got := read(events, 7, nil)
	if got != printed {
		t.Errorf("printed:\n%s", got)
	}
	var operations []string
	for _, op := range log.Operations {
		operations = append(operations, fmt.Sprint(op.Address, " ", op.Action, " ", []string{"running", "succeeded", "failed"}[op.Status], " ", op.Provisioned))
	}
	if got := strings.Join(operations, ", "); got != "a.secret create failed true, a.b delete succeeded false, a.c update running false" {
		t.Errorf("operations: %s", got)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add(events, uint8(3))
	f.Add("╷\n│ Error: Backend initialization required\n", uint8(0))
	f.Fuzz(func(t *testing.T, text string, chunk uint8) {
		whole, want := read(text, len(text), errors.New("exit status 1"))
		if _, got := read(text, 1+int(chunk), nil); got != want {
			t.Errorf("the output depends on how the input is cut: %q and %q", got, want)
		}
		if len(whole.Errors) == 0 {
			t.Error("a failure has no error")
		}
	})
}
