# frozen_string_literal: true

module Meitner
  # The Rack that is installed beside the interpreter, such as Debian's ruby-rack.
  module HostRack
    # Its specification, or nil.
    def self.find = Gem::Specification.find_all_by_name("rack", ">= 2.2", "< 4").max_by(&:version)
  end
end
