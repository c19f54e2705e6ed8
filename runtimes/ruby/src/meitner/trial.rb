# frozen_string_literal: true

module Meitner
  # Requires libraries in a process that is thrown away, and finds the first that does what a fork cannot share.
  class Trial
    LOWEST_PRIORITY = 19
    EVERY_VARIABLE = "*"
    # Each function has its own of these.
    OWN_PATH = %r{\A(?!/)|\A/(?:tmp|secrets|configs)/}

    # `variables` and `paths` are what the libraries have looked at, and a function could change.
    Findings = Struct.new(:culprit, :cause, :variables, :paths)

    def self.run(names)
      IO.pipe do |reading, writing|
        child = fork do
          writing.write(Marshal.dump(new.examine(names)))
        ensure
          exit!(0)
        end
        writing.close
        Marshal.load(reading.read).tap { Process.wait(child) } # rubocop:disable Security/MarshalLoad
      end
    end

    def examine(names)
      @findings = Findings.new(nil, nil, [], [])
      Process.setpriority(Process::PRIO_PROCESS, 0, LOWEST_PRIORITY)
      [$stdout, $stderr].each { _1.reopen(File::NULL, "w") }
      watch
      @findings.culprit = names.find { @findings.cause = cause_of(_1) }
      @findings
    end

    private

    def cause_of(name)
      before = holdings
      require name
      @cause || holdings.find { |what, count| count > before[what] }&.first
    rescue Exception
      "does not load by itself"
    end

    def holdings
      GC.start
      {
        "starts a thread" => Dir.children("/proc/self/task").size,
        "leaves a file or a connection open" => Dir.glob("/proc/self/fd/*").count { !File.chardev?(_1) },
        "makes a random generator" => ObjectSpace.each_object(Random).count,
        "writes files" => Dir.children(ENV.fetch("TMPDIR")).size
      }
    end

    def watch
      before(ENV, :[], :fetch, :key?, :include?, :has_key?) { |name| @findings.variables |= [name.to_s] }
      before(ENV, :values_at, :slice) { |*names| @findings.variables |= names }
      before(ENV, :to_h, :to_hash, :each, :each_pair, :keys, :select) { @findings.variables |= [EVERY_VARIABLE] }
      before(Dir, :pwd, :getwd) { @cause = "remembers the working directory" }
      before(File, :exist?, :file?, :directory?, :readable?) do |path|
        @findings.paths |= [path.to_s] if OWN_PATH.match?(path.to_s)
      end
    end

    def before(object, *methods, &notice)
      hook = Module.new
      methods.each do |name|
        hook.define_method(name) do |*values, &block|
          # RubyGems looks for the version of Bundler, which the build has taken out of the lock file.
          notice.call(*values) unless caller.any?(/bundler_version_finder/)
          super(*values, &block)
        end
      end
      object.singleton_class.prepend(hook)
    end
  end
end
