# Copy to .github/workflows/ in the repository that holds monitor.yaml, and put in your image's name.
name: monitor
on:
  pull_request:
  workflow_dispatch:

# The steps run as root, since the checkout belongs to the runner and not to the user of the image.
jobs:
  check:
    runs-on: ubuntu-latest
    container: {image: "registry.example.com/monitor:0.2.1", options: --user root}
    steps:
      - uses: actions/checkout@v4
      - run: monitor check --no-sources

  # Started by hand before a promotion. Its runner must be able to reach the database.
  gate:
    if: github.event_name == 'workflow_dispatch'
    runs-on: self-hosted
    container: {image: "registry.example.com/monitor:0.2.1", options: --user root}
    steps:
      - uses: actions/checkout@v4
      - run: monitor compare champion challenger --require 'recall>=-0.01'
        env:
          DATABASE_URL: ${{ secrets.DATABASE_URL }}
