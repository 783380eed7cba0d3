#!/bin/sh
# Makes approved.tfplan in this directory with the lab's Terraform, and beside it one plan for each
# thing that can change after an approval. Run it as `make plans`.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
lab=${TFREPLAN_LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/tfreplan-lab}/current
PATH=$lab/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CHECKPOINT_DISABLE=1 TF_CLI_CONFIG_FILE=/dev/null

# The approved plan updates one object, creates another and changes an output.
mkdir "$work/base" && cd "$work/base"
cp "$here/main.tf" .
echo one >script.sh
cat >inputs.tfstate <<'END'
{"version": 4, "outputs": {"all": {"type": ["map", "string"], "value": {"image": "v1", "command": "a", "output": "a", "unused": "a", "extra": "0"}}}}
END
terraform init >/dev/null
terraform apply -auto-approve -target=terraform_data.app >/dev/null
input() { sed "s/\"$1\": \"[^\"]*\"/\"$1\": \"$2\"/" inputs.tfstate >edited && mv edited inputs.tfstate; }
input image v2
input output changed
state() { sed "$1" terraform.tfstate >edited && mv edited terraform.tfstate; }

# plan NAME CHANGE [FLAG...] runs a shell command in a copy of that directory, and then plans.
plan() (
	name=$1 change=$2 && shift 2
	cp -R "$work/base" "$work/$name" && cd "$work/$name"
	eval "$change" >/dev/null
	terraform plan -out="$here/$name.tfplan" "$@" >/dev/null
)

plan approved true
plan unused-input 'input unused b'
plan new-value 'input image v3'
plan provisioner 'input command b'
plan output 'input output b'
plan extra-step 'input extra 1'
plan edited-code 'echo "# edited" >>main.tf'
plan edited-file 'echo two >script.sh'
plan variable true -var unused=b
plan targeted true -target=terraform_data.app -target=terraform_data.job
plan old-value 'state s/v1/hotfix/'
plan other-object 'state "s/\"id\": \"/&other-/"'
plan lineage 'state "s/\"lineage\": \"/&other-/"'
plan serial 'state "s/\"serial\": /&1/"'
plan backend 'cp terraform.tfstate other.tfstate && terraform init -reconfigure -backend-config=path=other.tfstate'
plan workspace 'terraform workspace new other && cp terraform.tfstate terraform.tfstate.d/other/'

# The real AWS provider puts default_tags into tags_all, which no configuration names. Planning a create makes no request.
mkdir "$work/aws" && cd "$work/aws"
cp "$here/default-tags.tf" main.tf
terraform init -plugin-dir="$lab/plugins" >/dev/null
for job in plan apply; do
	CALLER=arn:aws:sts::123456789012:assumed-role/$job/one AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL=http://127.0.0.1:1 \
		terraform plan -out="$here/default-tags-$job.tfplan" >/dev/null
done
