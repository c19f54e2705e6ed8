AllCops:
  TargetRubyVersion: 3.1
  # Debian's releases differ in RuboCop's version, and must agree on the verdict.
  NewCops: disable
  SuggestExtensions: false

Layout/LineLength:
  Max: 120

# A function or a gem may raise anything, and the process must still answer.
Lint/RescueException:
  Exclude: [src/meitner/instance.rb, src/meitner/trial.rb]

Metrics/AbcSize:
  Max: 30
Metrics/CyclomaticComplexity:
  Max: 12
Metrics/MethodLength:
  Max: 16
Metrics/PerceivedComplexity:
  Max: 12

Style/StringLiterals:
  EnforcedStyle: double_quotes
Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes
