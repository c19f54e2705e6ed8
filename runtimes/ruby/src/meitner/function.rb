# frozen_string_literal: true

require_relative "errors"
require_relative "libraries"
require_relative "reply"

module Meitner
  # A package's code, loaded, and the top-level method that answers its calls.
  class Function
    # Taken now, because a top-level `def method` would replace it.
    LOOKUP = Kernel.instance_method(:method)

    def initialize(package)
      inherited = find(package.entrypoint)
      load_code(package)
      @handler = find(package.entrypoint)
      raise package.missing_entrypoint if @handler.nil? || @handler == inherited

      @takes_context = takes_context?
      Libraries.load_rack if @takes_context
    end

    def answer(call)
      return Reply.deliver(call, @handler.call) unless @takes_context

      Context.open(call.head, call.read_body) { |context| Reply.deliver(call, @handler.call(context)) }
    end

    private

    def load_code(package)
      package.activate
      package.skipped_scripts.each { Kernel.warn "#{_1} looks like a script, so it is loaded only if you require it." }
      files = package.files
      # Functions use Rack without requiring it, but only those that do should wait for it to be fetched.
      Libraries.load_rack if Libraries.rack? || files.any? { File.binread(_1).match?(/\bRack\b|["']rack\b/) }
      files.each { Kernel.require(_1) }
    end

    def find(name)
      LOOKUP.bind_call(TOPLEVEL_BINDING.receiver, name)
    rescue NameError
      nil
    end

    # As on Fission, an optional parameter stays unfilled.
    def takes_context?
      kinds = @handler.parameters.map(&:first)
      return kinds.include?(:req) unless kinds.count(:req) > 1 || kinds.include?(:keyreq)

      raise Refusal.new("the entrypoint '#{@handler.name}' must take a context or nothing", @handler.source_location)
    end
  end
end
