#include <CLI/CLI.hpp>
#include <iostream>

#include "app/commands.hpp"

namespace headgate {
namespace {

// Each `add_` function declares one command, whose callback leaves its exit status in `status`.

void add_run(CLI::App& app, int& status) {
    CLI::App* command = app.add_subcommand("run", "Serve a rules file, or one limit for each address");
    const auto file = std::make_shared<std::string>("headgate.yaml");
    const auto quick = std::make_shared<QuickRules>();
    CLI::Option* file_option = command->add_option("FILE", *file, "The rules")->capture_default_str();
    CLI::Option* upstream =
        command->add_option("--upstream", quick->upstream, "Without a file: the API to forward to")->type_name("URL");
    CLI::Option* limit =
        command->add_option("--limit", quick->limit, "The rate for each address, such as 10/second")->type_name("RATE");
    upstream->needs(limit)->excludes(file_option);
    limit->needs(upstream);
    command->add_option("--listen", quick->listen, "Where to listen")
        ->type_name("ADDR")
        ->capture_default_str()
        ->needs(upstream);
    command->add_option("--trusted-proxies", quick->trusted_proxies, "Proxies whose X-Forwarded-For is believed")
        ->type_name("CIDR")
        ->delimiter(',')
        ->needs(upstream);
    command->callback([=, &status] { status = upstream->count() > 0 ? run_command(*quick) : run_command(*file); });
}

void add_demo(CLI::App& app, int& status) {
    CLI::App* command = app.add_subcommand("demo", "Run with built-in rules before a sample API");
    const auto listen = std::make_shared<std::optional<std::string>>();
    command->add_option("--listen", *listen, "Where to listen [127.0.0.1:8080]")->type_name("ADDR");
    command->callback([=, &status] { status = demo_command(*listen); });
}

void add_check(CLI::App& app, int& status) {
    CLI::App* command = app.add_subcommand("check", "Validate a rules file and say what each limit does");
    const auto file = std::make_shared<std::string>();
    command->add_option("FILE", *file, "The rules")->required();
    command->callback([=, &status] { status = check_command(*file); });
}

int run_command_line(int argc, char** argv) {
    CLI::App app{"A rate-limiting HTTP gateway", "headgate"};
    app.set_version_flag("--version", "headgate " HEADGATE_VERSION);
    app.require_subcommand(0, 1);
    int status = exit_done;
    add_run(app, status);
    add_demo(app, status);
    add_check(app, status);
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& outcome) {
        return app.exit(outcome) == 0 ? exit_done : exit_bad_input;
    }
    if (!app.get_subcommands().empty()) return status;
    std::cerr << app.help();
    return exit_bad_input;
}

}  // namespace
}  // namespace headgate

int main(int argc, char** argv) {
    try {
        return headgate::run_command_line(argc, argv);
    } catch (const std::exception& failure) {
        std::cerr << "headgate: " << failure.what() << '\n';
        return headgate::exit_failed;
    }
}
