package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	goversion "github.com/hashicorp/go-version"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tfreplan/tfreplan/internal/lab"
)

// The scripts are in testdata/scripts, in a directory for each set of programs that they
// run on. docs/contributing.md lists their commands.

var (
	root, _  = filepath.Abs("../..")
	clusters [2]sharedCluster
)

var fullMatrix = flag.Bool("matrix", false, "run each script on all toolsets of its directory, with no setting that saves time")

// sharedCluster is started by the first script that needs it.
type sharedCluster struct {
	once    sync.Once
	cluster *lab.Cluster
	err     error
}

func (s *sharedCluster) get() (*lab.Cluster, error) {
	s.once.Do(func() { s.cluster, s.err = lab.Start() })
	return s.cluster, s.err
}

type suite struct{ *testing.M }

func (s suite) Run() int {
	defer func() {
		for i := range clusters {
			if clusters[i].cluster != nil {
				clusters[i].cluster.Stop()
			}
		}
	}()
	return s.M.Run()
}

func TestMain(m *testing.M) {
	testscript.Main(suite{m}, map[string]func(){"tfreplan": main, "labctl": lab.Ctl})
}

// TestQuick needs no Terraform: its scripts read the plans in testdata/plans.
func TestQuick(t *testing.T) {
	t.Parallel()
	testscript.Run(t, scriptParams("quick", nil))
}

func scriptParams(dir string, tools *lab.Toolset) testscript.Params {
	return testscript.Params{
		Dir: filepath.Join(root, "testdata", "scripts", dir),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": cmdExits, "report": cmdReport, "secret": cmdSecret, "use": cmdUse, "approve": cmdApprove, "plain": cmdPlain,
			"age": cmdAge, "edit": cmdEdit, "capture": cmdCapture, "interrupt": cmdInterrupt, "statestore": cmdStateStore, "awsbackend": cmdAWSBackend, "answers": cmdAnswers,
			"watch": cmdWatch, "watched": cmdWatched,
		},
		Condition: func(name string) (bool, error) { return condition(name, tools) },
		Setup: func(env *testscript.Env) error {
			env.Values[scriptKey{}] = &script{tools: tools}
			for name, text := range map[string]string{
				"ROOT": root, "PLANS": filepath.Join(root, "testdata", "plans"), "HOME": filepath.Join(env.WorkDir, ".home"),
				"TFREPLAN_DOWNLOAD": "false", "TFREPLAN_REPORT": filepath.Join(env.WorkDir, "report.json"), "TFREPLAN_MARKDOWN": filepath.Join(env.WorkDir, "report.md"),
				"LAB": lab.Dir(""), "GORACE": "atexit_sleep_ms=0",
			} {
				env.Setenv(name, text)
			}
			if tools == nil {
				// Whatever Terraform this machine has must play no part.
				env.Setenv("TFREPLAN_BINARY", "no-terraform-here")
				return nil
			}
			settings, err := tools.Setup(filepath.Join(env.WorkDir, ".tools"), env.Getenv("PATH"))
			env.Vars = append(append(env.Vars, settings...), "TF="+tools.Command)
			if !*fullMatrix {
				env.Vars = append(env.Vars, lab.Quick...)
			}
			return err
		},
	}
}

// condition knows [tofu], [providers2], [netns], [SET-providers], which is true if that set is installed, and [since:VERSION].
func condition(name string, tools *lab.Toolset) (bool, error) {
	switch least, isVersion := strings.CutPrefix(name, "since:"); {
	case name == "tofu":
		return tools.Command == "tofu", nil
	case name == "netns":
		err := exec.Command("unshare", "-rnm", "ip", "link", "set", "lo", "up").Run()
		if err != nil && os.Getenv("CI") == "true" {
			return false, fmt.Errorf("no namespaces of our own: %w", err)
		}
		return err == nil, nil
	case name == "providers2":
		return tools.Providers == 2, nil
	case strings.HasSuffix(name, "-providers"):
		if !lab.Installed(name) && os.Getenv("CI") == "true" {
			return false, fmt.Errorf("the lab set %q is not installed", name)
		}
		return lab.Installed(name), nil
	case isVersion:
		return goversion.Must(goversion.NewVersion(tools.Version)).GreaterThanOrEqual(goversion.Must(goversion.NewVersion(least))), nil
	default:
		return false, fmt.Errorf("unknown condition %q", name)
	}
}

type scriptKey struct{}

// script is what the commands of one script share.
type script struct {
	tools   *lab.Toolset
	role    *lab.Role
	secrets []string
	disk    *diskWatch
}

func scriptOf(ts *testscript.TestScript) *script {
	s, _ := ts.Value(scriptKey{}).(*script)
	return s
}

// cmdUse copies parts of a stack from testdata/stacks into the current directory and runs init.
// "cluster" also gives the script a role on the first cluster, and "cluster-b" on the second.
func cmdUse(ts *testscript.TestScript, _ bool, parts []string) {
	s, stacks := scriptOf(ts), filepath.Join(root, "testdata", "stacks")
	for _, part := range parts {
		files := []string{part}
		switch part {
		case "cluster":
			s.role, files = join(ts, &clusters[0], "LAB_URL", "NS"), []string{"external", "cluster"}
		case "cluster-b":
			join(ts, &clusters[1], "LAB_URL_B", "NS_B")
			continue
		case "helm":
			files = []string{fmt.Sprint("helm", s.tools.Providers)}
			ts.Check(os.CopyFS(ts.MkAbs("chart"), os.DirFS(filepath.Join(stacks, "chart"))))
		}
		for _, name := range files {
			// One module may have only one required_providers block, but override files add to it.
			text := ts.ReadFile(filepath.Join(stacks, name+".tf"))
			if required, rest, _ := strings.Cut(text, "\n}\n"); strings.HasPrefix(required, "terraform {") {
				text = rest
				ts.Check(os.WriteFile(ts.MkAbs("lab_"+name+"_override.tf"), []byte(required+"\n}\n"), 0o644))
			}
			ts.Check(os.WriteFile(ts.MkAbs("lab_"+name+".tf"), []byte(text), 0o644))
		}
	}
	terraform(ts, "init")
	ts.Check(lab.DropHashes(ts.MkAbs(".")))
}

func join(ts *testscript.TestScript, shared *sharedCluster, urlVariable, namespaceVariable string) *lab.Role {
	cluster, err := shared.get()
	ts.Check(err)
	role, err := cluster.NewRole()
	ts.Check(err)
	server := role.Serve()
	ts.Defer(func() {
		server.CloseClientConnections()
		role.Close()
	})
	ts.Setenv(urlVariable, server.URL)
	ts.Setenv(namespaceVariable, role.Name)
	return role
}

func terraform(ts *testscript.TestScript, command string, args ...string) {
	ts.Check(ts.Exec("sh", append([]string{"-c", `tf "$@" >"$WORK/.log" 2>&1 || { cat "$WORK/.log"; exit 1; }`, "tf", command, "-no-color", "-input=false"}, args...)...))
}

// cmdApprove saves a plan as approved.tfplan. With "old" first, its token is 20 minutes old
// afterwards, and so dead.
func cmdApprove(ts *testscript.TestScript, _ bool, args []string) {
	if role := scriptOf(ts).role; len(args) > 0 && args[0] == "old" {
		role.SetClock(-20 * time.Minute)
		defer role.SetClock(0)
		args = args[1:]
	}
	terraform(ts, "plan", append(args, "-out="+cmp.Or(ts.Getenv("PLANFILE"), "approved.tfplan"))...)
}

// cmdAge makes approved.tfplan, and the EKS tokens in it, older: age DURATION.
func cmdAge(ts *testscript.TestScript, _ bool, args []string) {
	by, err := time.ParseDuration(args[0])
	ts.Check(err)
	ts.Check(lab.AgePlan(ts.MkAbs("approved.tfplan"), by))
}

// cmdEdit replaces text in a file: edit FILE OLD NEW.
func cmdEdit(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o644))
}

// cmdCapture sets a variable to what a shell command prints, without logging it: capture NAME COMMAND.
func cmdCapture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("sh", "-c", "("+args[1]+`) >"$WORK/.capture"`))
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile(filepath.Join(ts.Getenv("WORK"), ".capture"))))
}
