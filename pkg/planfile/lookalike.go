package planfile

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tfreplan/tfreplan/internal/wire"
)

// tellingSize is how much of a file that is no plan is searched for signs of what it is.
const tellingSize = 4 << 20

const passInstead = "Pass the file that `terraform plan -out=FILE` wrote"

// lookAlikes are the files that get passed in place of a plan, each known by
// marks that must all occur in it. The first match wins.
var lookAlikes = []struct {
	prefix string
	marks  []string
	err    error
}{
	{"PK", nil, errors.New("it is a plan that was cut short or damaged, as by an interrupted download. Fetch the whole file again, or make a new plan")},
	{"Atlantis: this plan was created by remote ops", nil, errRemote},
	{"{", []string{`"remote_plan_format"`}, errRemote},
	{"{", []string{`"encrypted_data"`, `"lineage"`}, notPlan("an encrypted state file")},
	{"{", []string{`"encrypted_data"`}, ErrEncrypted},
	{"{", []string{`"@level"`, `"@message"`}, notPlan("the log of `terraform plan -json`")},
	{"{", []string{`"format_version"`}, notPlan("the output of `terraform show -json`")},
	{"{", []string{`"lineage"`, `"serial"`}, notPlan("a state file")},
	{"{", nil, notPlan("a JSON file")},
	{"\x1f\x8b", nil, errors.New("it is a gzip archive, not a saved plan. Unpack it and pass the plan inside")},
	{"version https://git-lfs", nil, errors.New("it is a Git LFS pointer, not a saved plan. Run `git lfs pull` first")},
	{"UEsDB", nil, errors.New("it is an archive in base64, not a saved plan. Decode it first with `base64 -d`")},
	{"", []string{"will perform the following actions"}, errPlanText},
	{"", []string{"No changes."}, errPlanText},
	{"", []string{"Changes to Outputs"}, errPlanText},
	{"", []string{"Refreshing state..."}, errPlanText},
}

var (
	errPlanText = notPlan("the text that `terraform plan` prints")
	errRemote   = errors.New("it only points to a plan made by remote operations in HCP Terraform or Terraform Enterprise, which must be applied there. " +
		"Pass a plan saved by a local `terraform plan -out=FILE`, with the workspace's execution mode set to local")
)

func notPlan(what string) error {
	return fmt.Errorf("it is %s, not a saved plan. %s", what, passInstead)
}

func describeLookAlike(data []byte) error {
	data = data[:min(len(data), tellingSize)]
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // PowerShell's redirection writes UTF-16
	data = bytes.TrimSpace(data)
	if len(data) == 0 {
		return errors.New("it is empty. Check that the plan step succeeded and that its artifact arrived. " + passInstead)
	}
	absent := func(mark string) bool { return !bytes.Contains(data, []byte(mark)) }
	for _, kind := range lookAlikes {
		if bytes.HasPrefix(data, []byte(kind.prefix)) && !slices.ContainsFunc(kind.marks, absent) {
			return kind.err
		}
	}
	return errors.New("it is not a saved plan. " + passInstead)
}

func describeArchive(members wire.Archive) error {
	names := slices.Sorted(maps.Keys(members))
	if len(names) > 3 {
		names = append(names[:3], "...")
	}
	return fmt.Errorf("it is a zip archive (of: %s), such as the wrapper around a CI artifact, not a saved plan. Unzip it and pass the plan inside",
		strings.Join(names, ", "))
}
