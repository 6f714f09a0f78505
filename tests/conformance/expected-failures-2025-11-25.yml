# Features that the gateway does not offer. An entry that passes fails the run too.
server:
  # Resources: the gateway serves only tools.
  - resources-list
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  - resources-subscribe
  - resources-unsubscribe

  # Prompts: the gateway serves only tools.
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image

  # Completion: it applies only to prompts and resources.
  - completion-complete

  # Logging to the client: what an agent prints goes to the gateway's own log.
  - logging-set-level
  - tools-call-with-logging

  # Sampling: an agent cannot use the client's model.
  - tools-call-sampling

  # Elicitation: an agent cannot ask the user a question.
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
