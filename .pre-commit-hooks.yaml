- id: wavecheck-lint
  name: wavecheck lint
  description: Find CHECK lines and RUN lines that do not do what they seem to.
  entry: wavecheck lint
  language: python
  files: \.(ll|mir|s|sp3|ptx|ptxplus|test)$
