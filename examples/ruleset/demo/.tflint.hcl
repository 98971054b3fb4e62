plugin "acme" {
  enabled = true
}

plugin "terraform" {
  enabled = false
}
