# Features that the protocol has deprecated. An entry that passes fails the run too.
server:
  # Each needs a tool that asks the client for sampling or for its roots.
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-multiple-input-requests
  - input-required-result-capability-check
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
