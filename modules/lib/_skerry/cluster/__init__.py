"""csp.connect: channels between machines, on NATS JetStream. docs/cluster-format.md has what is stored and sent.

Each module uses only those below it:

    connection   `connect` and the Cluster; `addresses` reads the arguments
    mapping      `map`; `serving` is the other end, and `answering` what its workers run
    selecting    `select` with a cluster's channel among its cases
    channel      a channel as users see it, and its leases
    queues       a channel or a service as the server has it: a stream of bytes, and its consumer
    backlog      what clients must do for a replicated channel: bound it, and clear it
    ledgers      which messages have been taken, and how often one has failed
    streams      naming and creating streams
    session      requests and answers over the native link
    steps        one piece of code for both the blocking form and the async one
    values       Python's values as CBOR
"""
