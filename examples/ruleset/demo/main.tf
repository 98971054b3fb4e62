resource "acme_queue" "jobs" {
  name  = "Jobs"
  owner = "platform"
}
