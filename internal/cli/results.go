package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/tfreplan/tfreplan/internal/ci"
	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// resultFile is a file that will hold the result in one form.
type resultFile struct {
	flag, path string
	content    func(*report.Report) []byte
	file       *os.File
	shared     bool // it is standard output or error
}

// openResultFiles empties the files now, so that a bad path is found before anything is
// applied and an earlier run's result cannot be taken for this one's. It opens all it can.
func (a *app) openResultFiles(planPath string) (opened []resultFile, failure error) {
	taken := map[string]string{planPath: "the plan itself"}
	for _, f := range []resultFile{
		{flag: "--report", path: a.settings.reportPath, content: func(r *report.Report) []byte { return render.JSON(r, a.scrubber) }},
		{flag: "--markdown", path: a.settings.markdownPath, content: func(r *report.Report) []byte { return []byte(render.Markdown(r, a.scrubber)) }},
		{flag: "--dotenv", path: a.settings.dotenvPath, content: func(r *report.Report) []byte { return []byte(ci.Dotenv(r)) }},
	} {
		if f.path == "" {
			continue
		}
		if err := f.open(taken); err != nil {
			failure = errors.Join(failure, fmt.Errorf("cannot write %s: %w", f.flag, err))
			continue
		}
		opened, taken[f.path] = append(opened, f), "the file of "+f.flag
	}
	return opened, failure
}

// open empties a result's file. The process's own streams are written to as they are,
// since /dev/stdout may lead to a log.
func (f *resultFile) open(taken map[string]string) (err error) {
	if target, err := os.Stat(f.path); err == nil {
		for _, stream := range []*os.File{os.Stdout, os.Stderr} {
			if info, err := stream.Stat(); err == nil && os.SameFile(target, info) {
				f.file, f.shared = stream, true
				return nil
			}
		}
		for other, what := range taken {
			if info, err := os.Stat(other); err == nil && target.Mode().IsRegular() && os.SameFile(target, info) {
				return fmt.Errorf("%s is %s", f.path, what)
			}
		}
	}
	if isTerraforms(f.path) {
		return fmt.Errorf("%s is a plan, a state or another of Terraform's files", f.path)
	}
	f.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	return err
}

var terraformName = regexp.MustCompile(`\.((tf|tofu|tfvars)(\.json)?|tfstate|tfplan|hcl)$`)

// planOrState matches the start of either, encrypted or not. A progress file has its lineage before its serial.
var planOrState = regexp.MustCompile(`(?s)^PK\x03\x04|^\s*\{.*"(serial"\s*:.*"lineage|terraform_version|encrypted_data)"\s*:`)

// isTerraforms catches slips such as `--report PLAN`, with the report's own name forgotten.
func isTerraforms(path string) bool {
	if terraformName.MatchString(path) {
		return true
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 64<<10))
	return planOrState.Match(start)
}

// writeResultFiles only warns of a failure, since the exit code has to tell what was applied.
func (a *app) writeResultFiles(result *report.Report) {
	for _, f := range *cmp.Or(a.results.Swap(nil), &[]resultFile{}) {
		if err := f.write(f.content(result)); err != nil {
			a.out.Announce(fmt.Sprintf("warning: cannot write %s: %v", f.flag, err))
		}
	}
}

func (f resultFile) write(content []byte) error {
	_, err := f.file.Write(content)
	if !f.shared {
		err = errors.Join(err, f.file.Close())
	}
	return err
}
