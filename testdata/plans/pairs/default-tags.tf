data "external" "caller" { program = ["sh", "-c", "printf '{\"arn\": \"%s\"}' $CALLER"] }

provider "aws" {
  region                      = "eu-west-1"
  access_key                  = "made-up"
  secret_key                  = "made-up"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
  default_tags {
    tags = { By = data.external.caller.result.arn, At = plantimestamp() }
  }
}
resource "aws_ssm_parameter" "a" {
  name  = "a"
  type  = "SecureString"
  value = "hunter2-hunter2"
}
