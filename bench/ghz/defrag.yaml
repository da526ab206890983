# Asks what to move to have ten free nodes. It changes nothing.
#
#   ghz --config bench/ghz/defrag.yaml HOST:PORT
call: snug.v1.Planner/Defrag
host: 127.0.0.1:50051
insecure: true
concurrency: 1
total: 20
max-recv-message-size: 256MB
disable-template-data: true
data-file: bench/ghz/defrag.json
