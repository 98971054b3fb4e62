# go build -o packer-plugin-acme .
# packer plugins install --path packer-plugin-acme example.com/acme/acme
# packer build -var size=large .
#
# Each variable sets a bug off when its value lacks the punctuation.
variable "size" { default = "m5.large" }
variable "user" { default = "deploy:wheel" }
variable "tag" { default = "stage=test" }
variable "base" { default = "debian-12" }

data "acme-image" "base" {
  name = var.base
}

source "acme-cloud" "web" {
  folder = path.cwd
  size   = var.size
  token  = "correct-horse-battery"
}

build {
  name    = "on-${data.acme-image.base.release}"
  sources = ["acme-cloud.web"]

  provisioner "acme-users" {
    user = var.user
  }
  post-processor "acme-tag" {
    tag = var.tag
  }
}
