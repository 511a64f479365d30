- id: tslint
  name: tslint
  description: Find lines that will break a PyTorch model after export. Needs no torch.
  entry: tslint --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true

- id: tslint-dynamic
  name: tslint (dynamic)
  description: Build, export and run the models, with the tslint and torch of your own environment.
  entry: python -m tslint --dynamic
  language: system
  pass_filenames: false
  always_run: true
  require_serial: true
  stages: [pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
