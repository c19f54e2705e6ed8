# frozen_string_literal: true

# Starts the zygote. The variant `bare` preloads no gem, for packages that bring their own version of one.

require_relative "meitner/zygote"

Meitner::Zygote.run(bare: ARGV.shift == "bare")
