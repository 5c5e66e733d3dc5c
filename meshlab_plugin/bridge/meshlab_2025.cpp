// The bridge as a plugin of MeshLab 2025.07.
#include <common/plugins/interfaces/filter_plugin.h>

#include "bridge.h"

static RichMesh layerPicker(const QString& name, MeshModel& layer, const MeshDocument& doc,
                            const QString& label, const QString& help)
{
    return RichMesh(name, layer.id(), &doc, label, help);
}

static int pickedId(const RichParameter& picker) { return picker.value().getInt(); }

class ShapeFilters : public QObject, public FilterPlugin {
    Q_OBJECT
    MESHLAB_PLUGIN_IID_EXPORTER(FILTER_PLUGIN_IID)
    Q_INTERFACES(FilterPlugin)

public:
    ShapeFilters()
    {
        for (QAction* action : bridge.menuActions()) {
            typeList.push_back(int(actionList.size()));
            actionList.push_back(action);
        }
    }

    QString pluginName() const override { return "shapefilters"; }
    QString vendor() const override { return "shapefilters"; }
    QString filterName(ActionIDType id) const override { return bridge.text(id, "title"); }
    QString pythonFilterName(ActionIDType id) const override { return bridge.text(id, "name"); }
    QString filterInfo(ActionIDType id) const override { return bridge.text(id, "help"); }
    FilterClass getClass(const QAction* action) const override
    {
        return bridge.filterClass<FilterPlugin>(ID(action));
    }
    FilterArity filterArity(const QAction*) const override { return VARIABLE; }
    int postCondition(const QAction*) const override { return bridge.changed; }

    RichParameterList initParameterList(const QAction* action, const MeshDocument& doc) override
    {
        RichParameterList dialog;
        bridge.fillDialog(ID(action), doc, dialog);
        return dialog;
    }

    std::map<std::string, QVariant> applyFilter(const QAction* action, const RichParameterList& given,
                                                MeshDocument& doc, unsigned int&, vcg::CallBackPos*) override
    {
        try {
            bridge.apply(ID(action), given, doc, [this](auto level, const auto& line) { log(level, line); });
        } catch (const Failure& failure) {
            doc.setBusy(false);  // A script's replay leaves it busy, and then nothing is drawn.
            throw MLException(Bridge::html(failure.reason));
        }
        return {};
    }

private:
    Bridge bridge{this};
};

#include "plugin.moc"
