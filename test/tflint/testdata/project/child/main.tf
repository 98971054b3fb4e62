variable "label" {}

resource "acme_topic" "this" {
  label = "${var.label}"
}
