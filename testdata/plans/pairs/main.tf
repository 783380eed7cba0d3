terraform {
  backend "local" {}
}

variable "unused" { default = "a" }

# The only data source that needs no provider.
data "terraform_remote_state" "inputs" {
  backend   = "local"
  workspace = "default"
  config    = { path = "inputs.tfstate" }
}

locals {
  inputs = data.terraform_remote_state.inputs.outputs.all
  script = file("script.sh")
}

resource "terraform_data" "app" { input = local.inputs.image }

resource "terraform_data" "job" {
  provisioner "local-exec" { command = "${local.inputs.command} ${local.script}" }
}

resource "terraform_data" "extra" { count = local.inputs.extra }

output "result" { value = local.inputs.output }
