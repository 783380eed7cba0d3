package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	goversion "github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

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
	if err := os.MkdirAll(i.Cache, 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(i.Cache, "download-")
	if err != nil {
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
