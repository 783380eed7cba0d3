package files

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

const chartFile = "Chart.yaml"

// metadata is what a chart's Chart.yaml says.
type metadata struct {
	Version      string
	Dependencies []struct{ Repository string }
}

func (l *List) chartMetadata(dir string) (said metadata) {
	text, _ := l.Read(path.Join(dir, chartFile))
	_ = yaml.Unmarshal(text, &said) // Helm reports one that cannot be read
	return said
}

// doubtVersion notes a local chart whose version is no longer the planned one, on which the provider would fail half way.
func (l *List) doubtVersion(step planfile.Change, chart *File) {
	planned, today := value.Text(step.After, "version"), l.chartMetadata(chart.Path).Version
	isOwn := step.Type == "helm_release" && l.relative(value.Text(step.After, "chart")) == chart.Path && !l.config.Sets(step.Address, "version")
	if isOwn && planned != "" && today != "" && planned != today {
		l.doubts = append(l.doubts, doubt{file: path.Join(chart.Path, chartFile), step: step.Address, argument: "version"})
	}
}

// hashChart adds the hashes of the files that Helm loads from a chart's directory, and those of its local dependencies.
func (l *List) hashChart(dir string, fetchesDependencies bool, hashes map[string]string) error {
	if hashes[path.Join(dir, chartFile)] != "" || !stat(l.Resolve(dir)).IsDir() {
		return nil
	}
	rules, err := ignore.ParseFile(l.Resolve(path.Join(dir, ignore.HelmIgnore)))
	if errors.Is(err, fs.ErrNotExist) {
		rules = ignore.Empty()
	} else if err != nil {
		return err
	}
	rules.AddDefaults()

	var walk func(inside string) error
	walk = func(inside string) error {
		entries, err := os.ReadDir(l.Resolve(path.Join(dir, inside)))
		for _, entry := range entries {
			name := path.Join(inside, entry.Name())
			listed := path.Join(dir, name)
			packaged, _ := path.Match("charts/*.tgz", name)
			info, failure := os.Stat(l.Resolve(listed)) // Helm follows links
			switch {
			case failure != nil, rules.Ignore(name, info), packaged && fetchesDependencies:
			case name == "Chart.lock": // it has the time of the last `helm dependency update`, and no release gets it
			case entry.Name() == ".git" || entry.Name() == ".terraform" || l.isTerraforms(listed): // the chart is the root module
			case info.IsDir():
				failure = walk(name)
			case packaged:
				hashes[listed], failure = hashPackage(l.Resolve(listed))
			default:
				hashes[listed], failure = Hash(l.Resolve(listed))
			}
			if failure != nil {
				return failure
			}
		}
		return err
	}
	err = walk(".")
	for _, dependency := range l.chartMetadata(dir).Dependencies {
		if local, isLocal := strings.CutPrefix(dependency.Repository, "file://"); isLocal && !path.IsAbs(local) {
			err = errors.Join(err, l.hashChart(path.Join(dir, local), fetchesDependencies, hashes))
		}
	}
	return err
}

// hashPackage hashes the names and contents in a packaged chart. `helm dependency build` gives them new times in each job.
func hashPackage(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", filepath.Base(name), err)
	}
	var listing strings.Builder
	for members := tar.NewReader(unzipped); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			return hashOf(strings.NewReader(listing.String()))
		} else if err != nil {
			return "", fmt.Errorf("%s: %w", filepath.Base(name), err)
		}
		sum, _ := hashOf(members) // the next header reports an error
		fmt.Fprintf(&listing, "%s %q\n", sum, header.Name)
	}
}
