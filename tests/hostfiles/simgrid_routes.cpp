// Prints the links that SimGrid takes between all pairs of the hosts that its arguments name.
#include <simgrid/s4u.hpp>

#include <cstdio>

int main(int argc, char **argv) {
    int none = 1;
    simgrid::s4u::Engine engine(&none, argv);
    engine.load_platform(argv[1]);
    engine.seal_platform();
    for (int from = 2; from < argc; from++) {
        for (int to = 2; to < argc; to++) {
            std::vector<simgrid::s4u::Link *> links;
            try {
                if (from != to) engine.host_by_name(argv[from])->route_to(engine.host_by_name(argv[to]), links, nullptr);
            } catch (const std::exception &) {
                links.clear();
            }
            for (auto *link : links)
                printf("%d %d %.17g %.17g %p\n", from - 2, to - 2, link->get_bandwidth(), link->get_latency(), (void *)link);
        }
    }
}
