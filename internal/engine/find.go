package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	goversion "github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"
	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// release is a program at a version. With no version, any will do.
type release struct {
	tool    planfile.Tool
	version string
}

func (r release) String() string { return strings.TrimSpace(string(r.tool) + " " + r.version) }

func (r release) accepts(found release) bool {
	return r.tool == found.tool && (r.version == "" || r.version == found.version)
}

// Command returns the name that a tool is run by.
func Command(tool planfile.Tool) string {
	if tool == planfile.OpenTofu {
		return "tofu"
	}
	return "terraform"
}

var versionText = regexp.MustCompile(`^\d{1,4}\.\d{1,4}\.\d{1,4}(-[0-9A-Za-z]{1,32}(\.[0-9A-Za-z]{1,32})?)?$`)

// IsVersion reports whether text is a version, and so safe in a path or an address.
func IsVersion(text string) bool { return versionText.MatchString(text) }

var oldest = map[planfile.Tool]string{planfile.Terraform: "1.3", planfile.OpenTofu: "1.9"}

// Prepare finds or installs the program that made a plan.
func (e *Engine) Prepare(ctx context.Context, plan *planfile.Plan) error {
	if slices.ContainsFunc(Split(ambient("", "_apply")), func(a Argument) bool { return a.Name == "state" || a.Name == "state-out" }) { // these cannot be dropped in silence
		return errors.New("TF_CLI_ARGS or TF_CLI_ARGS_apply has -state or -state-out, which tfreplan does not support. Name the state's file in a `backend \"local\"` block")
	}
	if !IsVersion(plan.Version) {
		return fmt.Errorf("the plan says that version %.40q made it, which is not a version", plan.Version)
	}
	if !atLeast(plan.Version, oldest[plan.Tool]) {
		return fmt.Errorf("the plan was made by %s %s, and tfreplan needs %s or later", plan.Tool, plan.Version, oldest[plan.Tool])
	}
	_, err := e.program(ctx, release{plan.Tool, plan.Version})
	return err
}

func (e *Engine) program(ctx context.Context, want release) (path string, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if path = e.programs[want]; path == "" {
		path, err = e.find(ctx, want)
		e.programs[want] = path
	}
	return path, err
}

func (e *Engine) find(ctx context.Context, want release) (string, error) {
	if want.version != "" && !IsVersion(want.version) {
		return "", fmt.Errorf("%.40q is not a version", want.version)
	}
	command := Command(want.tool)
	names, others := slices.Concat(e.Hints, []string{command + want.version, command, "terraform"}), []string{}
	if strings.HasPrefix(filepath.Base(e.Binary), "terragrunt") {
		return "", errors.New("--binary cannot be Terragrunt. Have Terragrunt run tfreplan instead: `TG_TF_PATH=tfreplan terragrunt apply PLAN`")
	} else if e.Binary != "" {
		names = []string{e.Binary}
	}
	for _, name := range slices.Compact(names) {
		path, err := lookPath(name)
		if err != nil && e.Binary != "" {
			return "", fmt.Errorf("cannot run --binary: %w", err)
		} else if err != nil {
			continue
		}
		// Under -chdir, some version managers choose by that directory and some by the current one.
		for _, dir := range slices.Compact([]string{e.Dir, "."}) {
			switch found, err := identify(ctx, dir, path); {
			case err != nil:
				others = append(others, path+" does not say which Terraform or OpenTofu it is")
			case want.accepts(found):
				return path, nil
			default:
				others = append(others, fmt.Sprintf("%s is %s", path, found))
			}
		}
	}
	missing := fmt.Sprintf("the plan needs %s, the program that made it, but ", want)
	if e.Binary != "" {
		return "", errors.New(missing + "--binary " + others[0])
	}
	missing += cmp.Or(strings.Join(slices.Compact(others), " and "), command+" is not on PATH")
	if e.Installer == nil || want.tool != planfile.Terraform || want.version == "" {
		return "", fmt.Errorf("%s. Install it, or name it with --binary", missing)
	}
	path, err := e.Installer.Install(ctx, want.version)
	if err != nil {
		return "", fmt.Errorf("%s, and %w. Install it, name it with --binary, or set TFREPLAN_RELEASES_URL to a mirror", missing, err)
	}
	return path, nil
}

// lookPath sees through the wrappers of setup-terraform and setup-opentofu, which hold
// back output, do not pass on signals, and copy all that is printed into step outputs.
func lookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	for variable, command := range map[string]string{"TERRAFORM_CLI_PATH": "terraform", "TOFU_CLI_PATH": "tofu"} {
		dir := os.Getenv(variable)
		if dir == "" || strings.TrimSuffix(filepath.Base(path), ".exe") != command || name != command && filepath.Dir(path) != filepath.Clean(dir) {
			continue
		}
		if wrapped, err := exec.LookPath(filepath.Join(dir, command+"-bin")); err == nil {
			path = wrapped
		}
	}
	return filepath.Abs(path)
}

func identify(ctx context.Context, dir, path string) (release, error) {
	tf, err := tfexec.NewTerraform(dir, path)
	if err != nil {
		return release{}, err
	}
	env := map[string]string{}
	for _, entry := range environment() {
		name, text, _ := strings.Cut(entry, "=")
		env[name] = text
	}
	env["CHECKPOINT_DISABLE"] = "1"     // or it waits for an answer about newer versions
	_ = tf.SetEnv(tfexec.CleanEnv(env)) // it objects only to what CleanEnv takes out
	var printed bytes.Buffer
	tf.SetStdout(&printed)
	version, _, err := tf.Version(ctx, true)
	if err != nil {
		return release{}, err
	}
	// The forks share version numbers, and this field is all that tells them apart.
	if bytes.Contains(printed.Bytes(), []byte(`"terraform_outdated"`)) {
		return release{planfile.Terraform, version.String()}, nil
	}
	return release{planfile.OpenTofu, version.String()}, nil
}

// Installer fetches Terraform, checks its signature and keeps it in a cache.
type Installer struct {
	// Cache is a directory; empty means one in the user's cache.
	Cache string
	// Mirror and PublicKey are HashiCorp's where they are empty.
	Mirror, PublicKey string
	// Notify is told when a download begins.
	Notify func(string)
}

const downloadTimeout = 10 * time.Minute

// Install returns the path of a Terraform version, which IsVersion has to have passed. Several processes may install one at once.
func (i Installer) Install(ctx context.Context, version string) (string, error) {
	if i.Cache == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("there is no cache directory to download it to: %w", err)
		}
		i.Cache = filepath.Join(base, "tfreplan")
	}
	home := filepath.Join(i.Cache, "terraform-"+version)
	path := filepath.Join(home, product.Terraform.BinaryName())
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	i.Notify("downloading Terraform " + version)
	if err := i.download(ctx, goversion.Must(goversion.NewVersion(version)), home); err != nil {
		if _, another := os.Stat(path); another != nil { // unless another process got there first
			return "", fmt.Errorf("its download failed: %w", err)
		}
	}
	return path, nil
}

// download fills a new directory and renames it, so that home is whole or absent.
func (i Installer) download(ctx context.Context, version *goversion.Version, home string) error {
	cacheErr := os.MkdirAll(i.Cache, 0o755)
	staging, err := os.MkdirTemp(i.Cache, "download-")
	if err = cmp.Or(cacheErr, err); err != nil {
		return err
	}
	defer os.RemoveAll(staging)

	source := &releases.ExactVersion{
		Product: product.Terraform, Version: version, InstallDir: staging, Timeout: downloadTimeout,
		ApiBaseURL: strings.TrimSuffix(i.Mirror, "/"), ArmoredPublicKey: i.PublicKey,
	}
	path, err := source.Install(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		// hc-install loses the real error, and then misses the file that it did not unpack.
		return errors.New("the archive is incomplete or does not match its signed checksum")
	} else if err != nil {
		return err
	}
	want := release{planfile.Terraform, version.String()}
	if found, err := identify(ctx, staging, path); err != nil || found != want {
		return errors.Join(fmt.Errorf("the archive does not hold a working %s", want), err)
	}
	_ = os.Remove(home) // an empty one, left by a cache cleaner
	return os.Rename(staging, home)
}
