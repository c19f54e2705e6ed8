# frozen_string_literal: true

require_relative "channel"
require_relative "vendor"

module Meitner
  # Notes the libraries that a function's own files require while it loads, so that a warm process can require them.
  # It stops at the first that is loaded on first use, since that may depend on what has been configured by then.
  module Requires
    # Fewer files take too little time to be worth the memory of a process.
    WORTH_REPORTING = 10
    # Frames that only pass a `require` on.
    MACHINERY = %r{\A<internal:|/bundler/|/rubygems/|/bootsnap/|/zeitwerk/(?:core_ext/)?kernel|/bundled_gems\.rb}
    RUNTIME = "#{__dir__}/".freeze
    # Of what the runtime requires, these take long.
    FOR_EVERY_APP = %w[bundler rack].freeze
    # These act on the process or on whoever requires them. Each has a part that does not.
    STAND_INS = { "sinatra" => "sinatra/base", "bundler/setup" => "bundler", "bootsnap/setup" => "bootsnap" }.freeze

    # Libraries that look for their caller, as Sinatra does, pass over frames with such a name.
    hook = <<~RUBY
      def require(name)
        is_outermost = ::Meitner::Requires.enter(name)
        super.tap { ::Meitner::Requires.note(name) if is_outermost }
      ensure
        ::Meitner::Requires.leave if is_outermost
      end
    RUBY
    Kernel.singleton_class.prepend(Module.new { module_eval(hook, "<internal:meitner>") })
    Object.prepend(Module.new { private module_eval(hook, "<internal:meitner>") })

    @names = []
    @all = []

    class << self
      # All that the function has required itself, also after the noting has stopped.
      attr_reader :all

      def watch(package)
        @root = "#{package.root}/" unless ENV["MEITNER_WARM"] == "off"
        before = $LOADED_FEATURES.size
        yield.tap { @gain = $LOADED_FEATURES.size - before }
      ensure
        @root = nil
      end

      def report_to(channel)
        lines = @gain >= WORTH_REPORTING ? @names.first(1000).map { "#{_1[0, 200]}\n" }.join : ""
        channel.write(Channel::IMPORTS, 0, "", lines)
      end

      # Whether this begins the loading of a library.
      def enter(name)
        return false unless @root && !@is_in_library && Thread.current == Thread.main && library?(name)

        @is_in_library = true
      end

      def leave = @is_in_library = false

      def note(name)
        name = STAND_INS.fetch(name.to_s, name.to_s)
        @all << name
        frame = caller_locations.find { _1.path != __FILE__ && !MACHINERY.match?(_1.path.to_s) }
        is_runtimes = frame&.path&.start_with?(RUNTIME)
        return if is_runtimes && !FOR_EVERY_APP.include?(name)

        @has_stopped ||= !is_runtimes && !asked_for?(frame)
        @names << name unless @has_stopped || @names.include?(name)
      end

      private

      def library?(name)
        return false if name.to_s.start_with?("/", ".")

        _, file = $LOAD_PATH.resolve_feature_path(name.to_s)
        !file || !own?(file)
      rescue LoadError
        true
      end

      def own?(file) = file.start_with?(@root) && !file.start_with?("#{@root}#{Vendor::FOLDER}/")

      # A constant that is loaded on first use also comes by `require`.
      def asked_for?(frame)
        file = frame&.path.to_s
        own?(file) && File.foreach(file, mode: "rb").lazy.drop([frame.lineno - 1, 0].max).first.to_s.include?("require")
      rescue SystemCallError
        false
      end
    end
  end
end
