# frozen_string_literal: true

module Meitner
  # What a source file defines, uses and does, as Ruby's parser sees it. None of the file is run.
  class Outline
    Node = RubyVM::AbstractSyntaxTree::Node

    DECLARATIONS = %i[DEFN DEFS CLASS MODULE SCLASS CDECL GASGN IASGN LASGN MASGN OP_ASGN_OR OP_CDECL ALIAS NIL].freeze
    DECLARING_CALLS = %i[require require_relative autoload gem include extend using private public].freeze
    # After one of these, the parser cannot tell which top-level methods there are.
    DEFINING_CALLS = %i[define_method define_singleton_method alias_method include extend eval class_eval].freeze
    TEST_REQUIRE = %r{^\s*require(?:_relative)?[ (]+["'](?:minitest|rspec|test/unit|[./\w]*(?:test|spec)_helper)\b}

    def initialize(path)
      @text = File.read(path, mode: "rb:UTF-8")
    end

    def test? = TEST_REQUIRE.match?(@text.b)
    def shebang? = @text.start_with?("#!")
    def broken? = tree.nil?

    # Whether loading it does more than define things and require files.
    def acts? = !broken? && !declares?(tree.children.last)

    # Its top-level methods, constants and global variables.
    def definitions = @definitions ||= nodes.filter_map { |node, top| defined_name(node, top) }

    # The names of that kind which it refers to.
    def uses = @uses ||= nodes.filter_map { |node, _| used_name(node) }.uniq

    # Whether it may make top-level methods without `def`.
    def dynamic?
      nodes.any? { |node, top| top && (node.type == :ALIAS || node.children.intersect?(DEFINING_CALLS)) }
    end

    private

    def tree = defined?(@tree) ? @tree : @tree = parse

    def parse
      # Warnings belong to the real load.
      verbose = $VERBOSE
      $VERBOSE = nil
      RubyVM::AbstractSyntaxTree.parse(@text)
    rescue SyntaxError, EncodingError, ArgumentError
      nil
    ensure
      $VERBOSE = verbose
    end

    # Each node, and whether it is outside all classes, modules and methods.
    def nodes = @nodes ||= broken? ? [] : collect(tree, true, [])

    def collect(node, top, found)
      found << [node, top]
      top &&= !%i[CLASS MODULE DEFN DEFS].include?(node.type)
      node.children.each { collect(_1, top, found) if _1.is_a?(Node) }
      found
    end

    def declares?(node)
      return true unless node.is_a?(Node)

      case node.type
      when :BLOCK, :BEGIN, :RESCUE then node.children.all? { declares?(_1) }
      when :RESBODY then declares?(node.children[1])
      when :IF, :UNLESS then main_guard?(node.children.first) || node.children.drop(1).all? { declares?(_1) }
      when :FCALL, :VCALL then DECLARING_CALLS.include?(node.children.first)
      else DECLARATIONS.include?(node.type)
      end
    end

    # As in `if __FILE__ == $0`, which is false here.
    def main_guard?(test) = collect(test, true, []).any? { |node, _| %i[$0 $PROGRAM_NAME].include?(used_name(node)) }

    def defined_name(node, top)
      case node.type
      when :DEFN, :DEFS then node.children.grep(Symbol).first if top
      when :CLASS, :MODULE, :CDECL, :GASGN
        name = node.children.first
        name.is_a?(Node) ? name.children.last : name
      end
    end

    def used_name(node)
      node.children.grep(Symbol).first if %i[FCALL VCALL CONST COLON2 COLON3 GVAR].include?(node.type)
    end
  end
end
