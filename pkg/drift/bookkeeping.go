package drift

import (
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/internal/value"
)

// bookkeeping lists the attributes that a server keeps up by itself. No configuration sets them,
// so an apply cannot put an old value of one back. A row holds for the resource types that start
// with its prefix, and a path includes all that is below it.
var bookkeeping = []struct {
	typePrefix string
	paths      []string
}{
	{"kubernetes_", []string{"metadata.0.resource_version", "metadata.0.generation", "status"}},
	{"kubernetes_manifest", []string{
		"object.metadata.resourceVersion", "object.metadata.generation", "object.metadata.managedFields", "object.status",
	}},
	{"kubectl_", []string{"live_resource_version", "resource_version"}},
	{"aws_eks_", []string{"status", "modified_at", "platform_version"}},
	{"aws_lambda_function", []string{"last_modified"}},
	{"aws_iam_policy", []string{"attachment_count"}},
}

// isBookkeeping reports whether a path of a resource type is in the bookkeeping table.
func isBookkeeping(resourceType string, path value.Path) bool {
	for _, row := range bookkeeping {
		under := func(listed string) bool { return value.HasPrefix(path, strings.Split(listed, ".")) }
		if strings.HasPrefix(resourceType, row.typePrefix) && slices.ContainsFunc(row.paths, under) {
			return true
		}
	}
	return false
}
