# Finds nodes and GPUs for a gang of 16 pods within one clique. It changes nothing.
#
#   ghz --config bench/ghz/gang.yaml HOST:PORT
call: snug.v1.Planner/PlaceGang
host: 127.0.0.1:50051
insecure: true
concurrency: 1
total: 200
max-recv-message-size: 256MB
disable-template-data: true
data-file: bench/ghz/gang.json
