# Each task runs a command in the plugin, once the tasks that it refers to are done.

task "network" {
  run = "create network"
}

task "image" {
  run = "download" # the plugin cuts its progress bar inside a character
}

task "queue" {
  run = "describe mail" # the plugin dereferences a nil pointer
}

task "worker" {
  run = "create worker, as ${task.queue} is known"
}

task "login" {
  after = [task.network]
  run   = "create user with ${sensitive("hunter2")}" # the host calls AsString on a marked value
}

task "replicas" {
  after = [task.network]
  each  = unknown() # the host calls ElementIterator on an unknown value
  run   = "create replica ${each}"
}

task "dns" {
  after = [task.network]
  each  = ["a", "b"]
  run   = "create ${each}.example.com"
}

task "monitor" {
  after = [task.dns]
  run   = "watch mail" # the plugin dies, on a goroutine that nobody guarded
}
