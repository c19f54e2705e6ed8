# frozen_string_literal: true

require "socket"
require_relative "instance"
require_relative "libraries"

module Meitner
  # The warm interpreter, which forks an instance whenever the agent asks.
  module Zygote
    HOME_FD = 237
    F_DUPFD = 0
    F_SETFL = 4
    # The same number on every architecture.
    LANDLOCK_RESTRICT_SELF = 446

    class << self
      # Serves the agent until it closes the control socket.
      def run(control, variant)
        prepare
        warm_up(control) if variant == "warm"
        cold = variant.nil?
        loop do
          # Never wait for Rack here: an instance can, and can report that it did not come.
          cold = !Libraries.preload if cold
          byte, _, _, rights = control.recvmsg(1, scm_rights: true)
          break if byte.nil? || byte.empty?

          start_instance(control, rights&.unix_rights || [])
        end
      end

      private

      # Does once what every instance would otherwise do for itself.
      def prepare
        Gem::Specification.stubs
        Gem.load_path_insert_index
        GC.start
      end

      def warm_up(control)
        require_relative "warm"
        # It reads ahead, which `recvmsg` refuses to follow.
        Instance.warm = control.dup.then { |own| Warm.new(Channel.new(own)).tap { own.close } }
      end

      def start_instance(control, streams)
        middle = fork do
          control.close
          enter_home(*streams.drop(3))
          fork { become_instance(*streams.take(3)) }
        rescue SystemCallError => e
          warn "Cannot start an instance: #{e.message}"
        ensure
          exit!(0)
        end
        Process.wait(middle)
      rescue SystemCallError => e
        warn "Cannot start an instance: #{e.message}"
      ensure
        streams.each(&:close)
      end

      # Landlock binds only the calling thread, and Ruby has a second, so this comes before the last fork.
      def enter_home(home, ruleset = nil)
        # A warm process has a home there already, which can be replaced but not closed.
        home.fcntl(F_DUPFD, HOME_FD) unless Instance.warm
        own = IO.for_fd(HOME_FD, autoclose: false)
        own.reopen(home) if Instance.warm
        raise Errno::EBADF, "descriptor #{HOME_FD}" unless File.identical?(own, home)

        # Ruby would close it in the programs that the function starts.
        own.close_on_exec = false
        Dir.chdir("/proc/self/fd/#{HOME_FD}/tmp")
        syscall(LANDLOCK_RESTRICT_SELF, ruleset.fileno, 0) if ruleset
        [home, ruleset].compact.each(&:close)
      end

      def become_instance(socket, stdout, stderr)
        Process.setsid
        redirect($stdout, stdout)
        redirect($stderr, stderr)
        Instance.new(Channel.new(socket)).run
      end

      def redirect(standard, target)
        # Native code and child processes expect a descriptor that blocks.
        target.fcntl(F_SETFL, 0)
        standard.reopen(target).sync = true
        target.close
      end
    end
  end
end
