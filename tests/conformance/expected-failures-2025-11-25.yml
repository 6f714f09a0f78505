# Features that the protocol has deprecated. An entry that passes fails the run too.
server:
  # Logging to the client: what a tool prints goes to the gateway's own log.
  - logging-set-level
  - tools-call-with-logging

  # Sampling: a tool cannot use the client's model.
  - tools-call-sampling
